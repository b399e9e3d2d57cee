// A plugin for OpenCode. Over the Agent Client Protocol it reports only the last call of a turn, and no HTTP status.

import { writeFileSync } from "node:fs";

const ACCOUNT_STATUSES = [401, 402, 403, 429];

export const Copilotd = async () => {
  /** @type {Map<string, number>} */
  const tokensOfSteps = new Map();
  return {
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
