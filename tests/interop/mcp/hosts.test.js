// Real hosts connect with nothing but what `autohand mcp config` prints.

import assert from 'node:assert/strict';
import fs from 'node:fs';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';

import { TOOL_NAMES, sandboxWithPackage } from './support/package.js';
import { Wire } from './support/wire.js';

const installed = (name) => fileURLToPath(new URL(`node_modules/${name}`, import.meta.url));

/** The environment of a host: its program on the PATH, and no hint of where our home is. */
function hostEnv(box, name, program) {
  fs.chmodSync(box.write(`bin/${name}`, `#!/bin/sh\nexec node '${installed(program)}' "$@"\n`), 0o755);
  return { HOME: box.env.HOME, TMPDIR: box.env.TMPDIR, PATH: `${box.path('bin')}:${box.env.PATH}` };
}

/** Runs a shell line, and returns all that it prints. */
function shell(box, env, line) {
  const { stdout, stderr } = box.run('sh', ['-c', line], { env });
  return stdout + stderr;
}

test('Claude Code connects', (t) => {
  const box = sandboxWithPackage(t);
  const env = hostEnv(box, 'claude', '@anthropic-ai/claude-code/cli-wrapper.cjs');
  shell(box, env, box.autohand('mcp', 'config', 'claude'));
  box.autohand('daemon', 'stop');
  assert.match(shell(box, env, 'claude mcp list'), /^autohand: .* Connected$/m);
  assert.equal(box.json('daemon', 'status').running, true);
});

test('Gemini CLI connects', (t) => {
  const box = sandboxWithPackage(t);
  const env = hostEnv(box, 'gemini', '.bin/gemini');
  box.write('workspace/.gemini/settings.json', box.autohand('mcp', 'config', 'gemini'));
  box.write('home/.gemini/trustedFolders.json', { [box.workspace]: 'TRUST_FOLDER' });
  assert.match(shell(box, env, 'gemini mcp list'), /autohand: .* Connected$/m);
});

// `codex mcp list` only reads its configuration, while its app server connects.
test('Codex connects, and lists the tools', async (t) => {
  const box = sandboxWithPackage(t);
  const env = hostEnv(box, 'codex', '.bin/codex');
  shell(box, env, box.autohand('mcp', 'config', 'codex'));
  const codex = new Wire(box.start(box.path('bin/codex'), ['app-server'], env));
  await codex.request('initialize', { clientInfo: { name: 'interop', version: '1.0.0' } });
  codex.send({ method: 'initialized' });
  const { result } = await codex.request('mcpServerStatus/list', {});
  const { tools } = result.data.find(({ name }) => name === 'autohand');
  assert.deepEqual(Object.keys(tools).sort(), TOOL_NAMES);
});
