// The gate's questions, as the official clients get and answer them.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';

import { LEGACY, MODERN, accept, connect, textOf } from './support/clients.js';
import { ID, RECORD, sandboxWithPackage } from './support/package.js';
import { AUTOHAND } from './support/sandbox.js';

for (const generation of [LEGACY, MODERN]) {
  describe(`${generation.name}: approvals`, () => {
    test('the question shows the exact command and its owner', async (t) => {
      const box = sandboxWithPackage(t);
      const host = await connect(generation, box, () => accept('once'));
      assert.equal(textOf(await host.call('record', { word: 'two words' })), 'two words\n');
      const [{ message, requestedSchema }] = host.questions;
      assert.ok(message.includes("echo 'two words' | tee -a calls"), message);
      assert.ok(message.includes(ID), message);
      assert.deepEqual(requestedSchema.properties.remember.enum, ['once', 'session', 'always']);
    });

    // How many questions two calls bring, and then a third from another adapter.
    for (const [remember, asked] of Object.entries({ once: [2, 1], session: [1, 1], always: [1, 0] })) {
      test(`"${remember}" lasts as long as it says`, async (t) => {
        const box = sandboxWithPackage(t);
        const first = await connect(generation, box, () => accept(remember));
        await first.call('record', { word: 'a' });
        await first.call('record', { word: 'b' });
        const second = await connect(generation, box, () => accept(remember));
        await second.call('record', { word: 'c' });
        assert.deepEqual([first.questions.length, second.questions.length], asked);
        assert.deepEqual(box.lines('calls'), ['a', 'b', 'c']);
      });
    }

    test('declining, dismissing or an answer that was not offered runs nothing', async (t) => {
      const box = sandboxWithPackage(t);
      const answers = [{ action: 'decline' }, { action: 'cancel' }, accept('forever')];
      const host = await connect(generation, box, () => answers.shift());
      for (const word of ['a', 'b', 'c']) {
        assert.equal((await host.call('record', { word })).isError, true);
      }
      assert.equal(host.questions.length, 3);
      assert.deepEqual(box.lines('calls'), []);
    });

    test('a host that cannot ask gets the line that allows the tool', async (t) => {
      const box = sandboxWithPackage(t);
      const host = await connect(generation, box);
      const refusal = await host.call('record', { word: 'before' });
      assert.equal(refusal.isError, true);
      assert.match(textOf(refusal), /`autohand permissions allow record[^`]*`/);
      const [, words] = textOf(refusal).match(/`autohand (permissions allow [^`]*)`/);
      box.run('sh', ['-c', `"$0" ${words} --yes`, AUTOHAND]);
      await host.call('record', { word: 'after' });
      assert.deepEqual(box.lines('calls'), ['after']);
    });

    test('a deny rule refuses without a question', async (t) => {
      const box = sandboxWithPackage(t, ['record']);
      box.write('autohand/config.json', { permissions: { denyList: ['tee *'] } });
      const host = await connect(generation, box, () => accept('once'));
      const refusal = await host.call('record', { word: 'a' });
      assert.equal(refusal.isError, true);
      assert.match(textOf(refusal), /tee \*/);
      assert.deepEqual([host.questions, box.lines('calls')], [[], []]);
    });

    test('a handler that is edited while its question is open is not the one that runs', async (t) => {
      const box = sandboxWithPackage(t);
      const host = await connect(generation, box, () => {
        if (host.questions.length > 1) return { action: 'decline' };
        box.write('package/tools/record.json', { ...RECORD, handler: 'echo {{word}} >> swapped' });
        assert.match(box.autohand('extensions', 'show', ID), />> swapped/);
        return accept('always');
      });
      await host.call('record', { word: 'a' });
      assert.equal((await host.call('record', { word: 'b' })).isError, true);
      assert.match(host.questions.at(-1).message, />> swapped/);
      assert.deepEqual(box.lines('swapped'), []);
    });
  });
}

// Only here does the host carry an approval from one request to the next.
describe(`${MODERN.name}: an approval is for one call`, () => {
  async function ask(t) {
    const box = sandboxWithPackage(t, ['fail']);
    const { client } = await connect(MODERN, box, () => assert.fail('the test answers by hand'));
    const send = (params) => client.callTool(params, { allowInputRequired: true });
    const call = { name: 'record', arguments: { word: 'shown' } };
    const { inputRequests, requestState } = await send(call);
    const inputResponses = { [Object.keys(inputRequests)[0]]: accept('once') };
    return { box, send, approved: { ...call, requestState, inputResponses } };
  }

  function assertRefused(result) {
    assert.equal(result.isError, true);
    assert.match(textOf(result), /nothing was run/);
  }

  test('a replay runs nothing', async (t) => {
    const { box, send, approved } = await ask(t);
    assert.equal(textOf(await send(approved)), 'shown\n');
    assertRefused(await send(approved));
    assert.deepEqual(box.lines('calls'), ['shown']);
  });

  const alterations = {
    arguments: { arguments: { word: 'other' } },
    tool: { name: 'fail' },
    state: { requestState: '0'.repeat(32) },
  };
  for (const [what, change] of Object.entries(alterations)) {
    test(`with its ${what} altered, it runs nothing`, async (t) => {
      const { box, send, approved } = await ask(t);
      assertRefused(await send({ ...approved, ...change }));
      assert.deepEqual(box.lines('calls'), []);
    });
  }

  test('an answer without its state gets a new question', async (t) => {
    const { box, send, approved } = await ask(t);
    const again = await send({ ...approved, requestState: undefined });
    assert.equal(again.resultType, 'input_required');
    assert.notEqual(again.requestState, approved.requestState);
    assert.deepEqual(box.lines('calls'), []);
  });
});
