// Slack's own clients. `everything` does what `use_everything` has the plugin do.
const assert = require('node:assert/strict');
const { SocketModeClient } = require('@slack/socket-mode');
const { WebClient } = require('@slack/web-api');

const { url, token, appToken, channel, root, newcomer, busy } = JSON.parse(process.argv[3]);
const clientOptions = { slackApiUrl: `${url}/api/`, retryConfig: { retries: 0 } };
const client = new WebClient(token, clientOptions);
const limit = 200;

async function everything() {
  assert.equal((await client.auth.test()).user, 'copilot');
  await new WebClient(appToken, clientOptions).apps.connections.open();
  await client.auth.test();
  assert.equal((await client.conversations.list({ types: 'im', limit })).channels.length, 1);
  assert.equal((await client.users.info({ user: newcomer })).user.name, 'newcomer');
  await client.auth.test();
  for await (const page of client.paginate('users.list', { limit })) assert.ok(page.ok);

  const { ts } = await client.chat.postMessage({
    channel, thread_ts: root, text: 'a + é', parse: 'none', unfurl_links: false, unfurl_media: false,
  });
  await client.chat.update({ channel, ts, text: 'b = c', parse: 'none' });
  await client.reactions.add({ channel, timestamp: ts, name: '+1' });

  const { messages } = await client.conversations.history({ channel, limit });
  await client.conversations.replies({ channel, ts: root, oldest: '5.000000', inclusive: true, limit });
  const { file } = await client.files.info({ file: messages[0].files[0].id });
  const download = await fetch(file.url_private_download, { headers: { authorization: `Bearer ${token}` } });
  assert.equal(await download.text(), 'attached');
  await client.conversations.history({ channel: busy, limit });
  const bytes = Buffer.from('uploaded');
  await client.filesUploadV2({ channel_id: channel, thread_ts: root, filename: 'b.txt', file: bytes });

  await client.auth.test();
  const made = await client.conversations.create({ name: 'app', is_private: true });
  await client.conversations.invite({ channel: made.channel.id, users: newcomer });

  await client.auth.test();
  await assert.rejects(client.conversations.create({ name: 'taken', is_private: false }), /name_taken/);
  const types = 'public_channel,private_channel';
  await client.auth.test();
  const first = await client.conversations.list({ types, exclude_archived: true, limit });
  const cursor = first.response_metadata.next_cursor;
  const second = await client.conversations.list({ types, exclude_archived: true, limit, cursor });
  await client.conversations.join({ channel: second.channels.find(({ name }) => name === 'taken').id });
}

// Prints the first message and the first reaction.
async function listen() {
  const socket = new SocketModeClient({ appToken, clientOptions });
  /** @type {string[][]} */
  const heard = [];
  socket.on('message', async ({ event, ack }) => {
    heard.push([event.channel, event.ts, event.user, event.text]);
    await ack();
  });
  socket.on('reaction_added', async ({ event, ack }) => {
    heard.push([event.item.channel, event.item.ts, event.user, event.reaction]);
    await ack();
    await socket.disconnect();
    process.stdout.write(`${JSON.stringify(heard)}\n`, () => process.exit());
  });
  await socket.start();
}

setTimeout(() => assert.fail('out of time'), 60_000).unref();
process.argv[2] === 'listen' ? listen() : everything();
