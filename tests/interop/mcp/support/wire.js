// JSON-RPC over a child's standard input and output, with no library in between.

import { once } from 'node:events';
import { createInterface } from 'node:readline';

import { until } from './until.js';

export class Wire {
  /** Every line that the child has printed. */
  lines = [];
  #child;
  #closed;
  #lastId = 0;

  constructor(child) {
    this.#child = child;
    this.#closed = once(child, 'close');
    child.stderr.resume();
    createInterface({ input: child.stdout }).on('line', (line) => this.lines.push(line));
  }

  get messages() {
    return this.lines.map((line) => JSON.parse(line));
  }

  send(message) {
    this.#child.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`);
  }

  /** Resolves to the whole response, be it a result or an error. */
  request(method, params) {
    const id = ++this.#lastId;
    this.send({ id, method, params });
    const isAnswer = (message) => message.id === id && !message.method;
    return until(`${method} is answered`, () => this.messages.find(isAnswer));
  }

  /** Closes the child's input, and resolves to its exit status. */
  async end() {
    this.#child.stdin.end();
    return (await this.#closed)[0];
  }
}
