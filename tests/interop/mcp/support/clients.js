// The official TypeScript client of each protocol generation, behind one interface.

import * as modern from '@modelcontextprotocol/client';
import * as modernStdio from '@modelcontextprotocol/client/stdio';
import * as legacy from '@modelcontextprotocol/sdk/client/index.js';
import * as legacyStdio from '@modelcontextprotocol/sdk/client/stdio.js';
import * as schemas from '@modelcontextprotocol/sdk/types.js';

import { AUTOHAND } from './sandbox.js';

const IDENTITY = { name: 'interop', version: '1.0.0' };

function launch(box) {
  return { command: AUTOHAND, args: ['mcp', 'serve'], cwd: box.workspace, env: box.env };
}

export const LEGACY = {
  name: '@modelcontextprotocol/sdk',
  revision: '2025-11-25',
  missingResource: -32002,
  async open(box, capabilities, onQuestion) {
    const client = new legacy.Client(IDENTITY, { capabilities });
    box.onClose(() => client.close());
    if (onQuestion) client.setRequestHandler(schemas.ElicitRequestSchema, onQuestion);
    const transport = new legacyStdio.StdioClientTransport(launch(box));
    let revision;
    transport.setProtocolVersion = (agreed) => (revision = agreed);
    await client.connect(transport);
    return {
      client,
      revision,
      call: (params, options) => client.callTool(params, undefined, options),
      subscribe: async () => {},
    };
  },
};

export const MODERN = {
  name: '@modelcontextprotocol/client',
  revision: '2026-07-28',
  missingResource: -32602,
  async open(box, capabilities, onQuestion) {
    const versionNegotiation = { mode: 'auto' };
    const client = new modern.Client(IDENTITY, { capabilities, versionNegotiation });
    box.onClose(() => client.close());
    if (onQuestion) client.setRequestHandler('elicitation/create', onQuestion);
    await client.connect(new modernStdio.StdioClientTransport(launch(box)));
    return {
      client,
      revision: client.getNegotiatedProtocolVersion(),
      call: (params, options) => client.callTool(params, options),
      subscribe: () =>
        client.listen({ toolsListChanged: true, promptsListChanged: true, resourcesListChanged: true }),
    };
  },
};

/** Connects to a new adapter. Without `answer`, the host says that it cannot ask its user. */
export async function connect(generation, box, answer) {
  const questions = [];
  const notices = new Set();
  const onQuestion = ({ params }) => {
    questions.push(params);
    return answer();
  };
  const capabilities = answer ? { elicitation: { form: {} } } : {};
  const host = await generation.open(box, capabilities, answer && onQuestion);
  host.client.fallbackNotificationHandler = async ({ method }) => notices.add(method);
  return {
    ...host,
    questions,
    notices,
    call: (name, args = {}, options) => host.call({ name, arguments: args }, options),
    toolNames: async () => (await host.client.listTools()).tools.map(({ name }) => name),
  };
}

export const accept = (remember) => ({ action: 'accept', content: { remember } });
export const textOf = (result) => result.content.map(({ text }) => text).join('');
