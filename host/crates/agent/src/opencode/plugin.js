// A plugin that gives OpenCode the rule's permissions, and reports what it leaves out of the Agent Client Protocol: the
// usage of all calls of a turn, and HTTP statuses.

import { writeFileSync } from "node:fs";

const ACCOUNT_STATUSES = [401, 402, 403, 429];

export const Copilotd = async () => {
  /** @type {Map<string, number>} */
  const tokensOfSteps = new Map();
  return {
    /** @param {any} config */
    async config(config) {
      const rules = JSON.parse(String(process.env.COPILOTD_OPENCODE_PERMISSION));
      // The last entry that matches counts, and an agent's own entries come after the global ones.
      for (const owner of [config, ...Object.values(config.agent ?? {})]) {
        const others = Object.entries(owner.permission ?? {}).filter(([tool]) => !(tool in rules));
        owner.permission = { ...Object.fromEntries(others), ...rules };
      }
    },
    /** @param {{ event: { type: string, properties: any } }} input */
    async event({ event: { type, properties } }) {
      if (type === "message.part.updated" && properties.part.type === "step-finish") {
        const { input, output, reasoning, cache } = properties.part.tokens;
        tokensOfSteps.set(properties.part.id, input + output + reasoning + cache.read + cache.write);
        const tokens = [...tokensOfSteps.values()].reduce((all, step) => all + step);
        writeFileSync(String(process.env.COPILOTD_USAGE_FILE), JSON.stringify({ tokens }));
      }
      if (type === "session.error" && ACCOUNT_STATUSES.includes(properties.error?.data?.statusCode)) {
        process.stderr.write(`${JSON.stringify({ copilotd: "accountRefused" })}\n`);
      }
    },
  };
};
