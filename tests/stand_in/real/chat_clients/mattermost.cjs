// Mattermost's own client. `everything` does what `use_everything` has the plugin do.
const assert = require('node:assert/strict');
const { Client4, WebSocketClient } = require('@mattermost/client');

const { url, token, channel, root, newcomer, busy } = JSON.parse(process.argv[3]);
const client = new Client4();
client.setUrl(url);
client.setToken(token);

async function everything() {
  const me = await client.getMe();
  assert.equal((await client.getAllTeamsChannels()).filter(({ type }) => type === 'D').length, 1);
  assert.equal((await client.getUser(newcomer)).username, 'newcomer');
  assert.equal((await client.getUserByUsername('newcomer')).id, newcomer);

  const place = { channel_id: channel, root_id: root, props: { unsafe_links: 'true' } };
  const post = await client.createPost({ ...place, message: 'a + é', pending_post_id: 'key' });
  await client.patchPost({ id: post.id, message: 'b = c' });
  await client.addReaction(me.id, post.id, '+1');

  await client.getChannel(channel);
  const { posts } = await client.getPostsSince(channel, 4999);
  const download = await fetch(client.getFileUrl(posts[root].metadata.files[0].id, 0), client.getOptions({}));
  assert.equal(await download.text(), 'attached');
  await client.getChannel(busy);
  await client.getPostsSince(busy, 4999);
  for (let page = 0; (await client.getPosts(busy, page, 200)).order.length; page++);

  const form = new FormData();
  form.append('channel_id', channel);
  form.append('files', new Blob(['uploaded']), 'b.txt');
  const { file_infos } = await client.uploadFile(form);
  await client.createPost({ ...place, message: '', file_ids: [file_infos[0].id] });

  const [team] = await client.getMyTeams();
  await assert.rejects(client.getChannelByName(team.id, 'app'), { status_code: 404 });
  /** @type {Partial<Parameters<typeof client.createChannel>[0]>} */
  const wanted = { team_id: team.id, name: 'app', display_name: 'app', type: 'P' };
  const made = await client.createChannel(/** @type {any} */ (wanted));
  await client.addToChannel((await client.getMe()).id, made.id);
  await assert.rejects(client.addToChannel(newcomer, made.id), { status_code: 404 });
  await client.addToTeam(team.id, newcomer);
  await client.addToChannel(newcomer, made.id);

  await client.getMyTeams();
  const taken = await client.getChannelByName(team.id, 'taken');
  await client.addToChannel((await client.getMe()).id, taken.id);
}

// Prints the first message and the first reaction.
function listen() {
  const socket = new WebSocketClient();
  /** @type {string[][]} */
  const heard = [];
  socket.addMessageListener((frame) => {
    if (frame.event === 'posted') {
      const post = JSON.parse(frame.data.post);
      heard.push([post.channel_id, post.id, post.user_id, post.message]);
    } else if (frame.event === 'reaction_added') {
      const reaction = JSON.parse(frame.data.reaction);
      heard.push([frame.broadcast.channel_id, reaction.post_id, reaction.user_id, reaction.emoji_name]);
      process.stdout.write(`${JSON.stringify(heard)}\n`, () => process.exit());
    }
  });
  socket.initialize(client.getWebSocketUrl().replace('http', 'ws'), token);
}

setTimeout(() => assert.fail('out of time'), 60_000).unref();
process.argv[2] === 'listen' ? listen() : everything();
