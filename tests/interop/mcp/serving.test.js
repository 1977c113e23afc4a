// What the official clients are offered, and how a change reaches them.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';

import { LEGACY, MODERN, connect, textOf } from './support/clients.js';
import { BINARY, ID, RECORD, SKILL, TOOL_NAMES, sandboxWithPackage } from './support/package.js';
import { isAlive } from './support/processes.js';
import { until } from './support/until.js';

const NOTICES = ['tools', 'prompts', 'resources'].map((kind) => `notifications/${kind}/list_changed`);

const noticed = (host) =>
  until('all three lists are said to have changed', () => NOTICES.every((one) => host.notices.has(one)));

for (const generation of [LEGACY, MODERN]) {
  describe(`${generation.name}: serving`, () => {
    test(`negotiates ${generation.revision}`, async (t) => {
      const host = await connect(generation, sandboxWithPackage(t));
      assert.equal(host.revision, generation.revision);
      assert.equal(host.client.getServerVersion().name, 'autohand');
    });

    test('lists contributed tools by name, and no built-in one', async (t) => {
      const host = await connect(generation, sandboxWithPackage(t));
      assert.deepEqual(await host.toolNames(), TOOL_NAMES);
      const record = (await host.client.listTools()).tools.at(-1);
      assert.equal(record.description, RECORD.description);
      assert.deepEqual(record.inputSchema, RECORD.parameters);
      await assert.rejects(host.call('read_file', { path: 'calls' }), { code: -32602 });
    });

    test('serves agents and skills as prompts', async (t) => {
      const { client } = await connect(generation, sandboxWithPackage(t));
      const { prompts } = await client.listPrompts();
      assert.deepEqual(
        prompts.map(({ name, description }) => [name, description]),
        [['diff-reader', 'Reviews a change'], ['release', 'Cut a release']],
      );
      const get = async (params) => (await client.getPrompt(params)).messages[0].content.text;
      assert.match(await get({ name: 'diff-reader', arguments: { task: 'src/' } }), /^Read the diff twice\.\s+The task: src\/$/);
      assert.match(await get({ name: 'release' }), /Tag, then publish\.[^]*skill:\/\/release\//);
      await assert.rejects(get({ name: 'nobody' }), { code: -32602 });
    });

    test("serves a skill's files whole, as text or as bytes", async (t) => {
      const { client } = await connect(generation, sandboxWithPackage(t));
      const served = {};
      for (const { uri } of (await client.listResources()).resources) {
        const [{ text, blob }] = (await client.readResource({ uri })).contents;
        served[uri] = text ?? Buffer.from(blob, 'base64');
      }
      assert.deepEqual(served, {
        'skill://release/SKILL.md': SKILL,
        'skill://release/assets/logo.bin': BINARY,
        'skill://release/check%20list.md': 'Größe prüfen\n',
      });
    });

    test('serves nothing private, and nothing outside the skill', async (t) => {
      const box = sandboxWithPackage(t);
      const { client } = await connect(generation, box);
      const outside = box.path('outside.txt');
      const paths = [
        '.env',
        'debug.log',
        'alias.txt',
        '../../tools/record.json',
        '../../../outside.txt',
        '%2e%2e%2f%2e%2e%2f%2e%2e%2foutside.txt',
        outside,
      ];
      for (const uri of [...paths.map((path) => `skill://release/${path}`), `file://${outside}`]) {
        await assert.rejects(client.readResource({ uri }), { code: generation.missingResource }, uri);
      }
    });

    test('tells of an edit to a linked package', async (t) => {
      const box = sandboxWithPackage(t);
      const host = await connect(generation, box);
      await host.subscribe();
      const description = async () => (await host.client.listTools()).tools.at(-1).description;
      assert.equal(await description(), RECORD.description);
      host.notices.clear();
      box.write('package/tools/record.json', { ...RECORD, description: 'Edited' });
      await noticed(host);
      assert.equal(await description(), 'Edited');
    });

    test('outlives the daemon, and goes on telling of changes', async (t) => {
      const box = sandboxWithPackage(t, ['record']);
      const host = await connect(generation, box);
      await host.subscribe();
      assert.deepEqual(await host.toolNames(), TOOL_NAMES);
      const { pid } = box.json('daemon', 'status');
      box.autohand('daemon', 'stop');
      await until('the daemon has ended', () => !isAlive(pid));
      assert.equal(textOf(await host.call('record', { word: 'after' })), 'after\n');

      // The restart counts as a change, and must not pass for the next one.
      await noticed(host);
      host.notices.clear();
      box.autohand('extensions', 'disable', ID);
      await noticed(host);
      assert.deepEqual(await host.toolNames(), []);
    });
  });
}
