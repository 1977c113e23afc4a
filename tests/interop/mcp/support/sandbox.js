// A scratch home and workspace with their own daemon, all removed when the test ends.

import assert from 'node:assert/strict';
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';

import { processesWith } from './processes.js';
import { until } from './until.js';

export const AUTOHAND = process.env.AUTOHAND;

export class Sandbox {
  #closers = [];

  constructor(test) {
    const interfaces = Object.keys(os.networkInterfaces());
    assert.deepEqual(interfaces, ['lo'], 'the network must be loopback only; use ./run');
    this.root = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), 'mcp-')));
    this.workspace = this.path('workspace');
    this.env = {
      PATH: `${path.dirname(process.execPath)}:/usr/bin:/bin`,
      HOME: this.path('home'),
      TMPDIR: this.path('tmp'),
      AUTOHAND_HOME: this.path('autohand'),
    };
    for (const folder of [this.workspace, this.env.HOME, this.env.TMPDIR]) fs.mkdirSync(folder);
    test.after(() => this.#close());
  }

  path(name) {
    return path.join(this.root, name);
  }

  /** Writes text or bytes as they are, and anything else as JSON. */
  write(name, content) {
    const isRaw = typeof content === 'string' || Buffer.isBuffer(content);
    fs.mkdirSync(path.dirname(this.path(name)), { recursive: true });
    fs.writeFileSync(this.path(name), isRaw ? content : JSON.stringify(content));
    return this.path(name);
  }

  /** The whole lines of a file in the workspace; none if it is missing. */
  lines(name) {
    const file = path.join(this.workspace, name);
    return fs.existsSync(file) ? fs.readFileSync(file, 'utf8').split('\n').slice(0, -1) : [];
  }

  /** Runs a program to its end, and checks its exit status. */
  run(program, args, { env = this.env, status = 0 } = {}) {
    const options = { cwd: this.workspace, env, encoding: 'utf8', input: '', timeout: 120_000 };
    const result = spawnSync(program, args, options);
    assert.ifError(result.error);
    assert.equal(result.status, status, `${args.join(' ')}\n${result.stdout}${result.stderr}`);
    return result;
  }

  autohand(...args) {
    return this.run(AUTOHAND, args).stdout;
  }

  json(...args) {
    return JSON.parse(this.autohand('--json', ...args));
  }

  /** Starts a program that lives no longer than the test. */
  start(program, args, env = this.env) {
    const child = spawn(program, args, { cwd: this.workspace, env });
    const exited = once(child, 'exit');
    this.onClose(() => {
      child.kill();
      return exited;
    });
    return child;
  }

  onClose(closer) {
    this.#closers.push(closer);
  }

  async #close() {
    await Promise.allSettled(this.#closers.map((close) => close()));
    this.autohand('daemon', 'stop');
    const left = () => processesWith(`HOME=${this.env.HOME}`);
    try {
      await until('every process of the sandbox has ended', () => left().length === 0);
    } finally {
      for (const pid of left()) process.kill(pid, 'SIGKILL');
      fs.rmSync(this.root, { recursive: true, force: true });
    }
  }
}
