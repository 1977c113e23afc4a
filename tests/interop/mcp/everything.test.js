// Sessions as MCP clients of the protocol's reference server.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { fileURLToPath } from 'node:url';

import { processesWith } from './support/processes.js';
import { AUTOHAND, Sandbox } from './support/sandbox.js';
import { until } from './support/until.js';

const SERVER = fileURLToPath(new URL('node_modules/.bin/mcp-server-everything', import.meta.url));
const ECHO = '!mcp__everything__echo message=hi';

const TRANSPORTS = {
  stdio: (box) => ({ command: SERVER, args: ['stdio'], env: { STARTED_FOR: box.root } }),
  async 'streamable HTTP'(box) {
    // The network namespace is the suite's own, so the port is free.
    const server = box.start(SERVER, ['streamableHttp'], { ...box.env, PORT: '3001' });
    let log = '';
    server.stdout.resume();
    server.stderr.on('data', (chunk) => (log += chunk));
    await until('the server listens', () => log.includes('listening on port'));
    return { type: 'http', url: 'http://127.0.0.1:3001/mcp' };
  },
};

async function configure(t, transport) {
  const box = new Sandbox(t);
  const file = box.write('mcp.json', { mcpServers: { everything: await transport(box) } });
  return { box, flags: ['--bare', '--mcp-config', file] };
}

for (const [name, transport] of Object.entries(TRANSPORTS)) {
  describe(`server-everything over ${name}`, () => {
    test('its tools are in the snapshot', async (t) => {
      const { box, flags } = await configure(t, transport);
      const names = box.json('session', 'snapshot', ...flags).tools.map((tool) => tool.name);
      for (const tool of ['mcp__everything__echo', 'mcp__everything__get-sum']) {
        assert.ok(names.includes(tool), names.join());
      }
    });

    test('a call is refused without approval, and runs with it', async (t) => {
      const { box, flags } = await configure(t, transport);
      const { stdout, stderr } = box.run(AUTOHAND, [...flags, '-p', ECHO], { status: 1 });
      assert.match(stderr, /mcp__everything__echo.*approval/);
      assert.doesNotMatch(stdout + stderr, /Echo: hi/);
      assert.match(box.autohand(...flags, '-y', '-p', ECHO), /Echo: hi/);
    });

    test("arguments take the types of the tool's schema", async (t) => {
      const { box, flags } = await configure(t, transport);
      assert.match(box.autohand(...flags, '-y', '-p', '!mcp__everything__get-sum a=19 b=23'), /\b42\b/);
    });
  });
}

test('a stdio server gets its variables, and ends with the session while the daemon stays', async (t) => {
  const { box, flags } = await configure(t, TRANSPORTS.stdio);
  const variables = box.autohand(...flags, '-y', '-p', '!mcp__everything__get-env');
  assert.ok(variables.includes(`"STARTED_FOR": "${box.root}"`), variables);
  box.autohand('session', 'snapshot', ...flags);
  await until('the servers have ended', () => processesWith(`STARTED_FOR=${box.root}`).length === 0);
  assert.equal(box.json('daemon', 'status').running, true);
});
