// SIGNATURE
import { spawnSync } from "node:child_process";

const [program, ...args] = COMMAND;

export const Belljar = async ({ directory }) => {
  // Synchronous, because the agent does not wait for its last event before it exits.
  const tell = (payload) =>
    spawnSync(program, args, {
      input: JSON.stringify({ ...payload, cwd: directory }),
      encoding: "utf8",
      timeout: TIMEOUT,
    });

  return {
    "tool.execute.before": async (input, output) => {
      const { status, stderr, error, signal } = tell({ hook: "tool.execute.before", input, output });
      if (status !== 0) {
        throw new Error(stderr?.trim() || `belljar failed, so this call is refused: ${error ?? signal}`);
      }
    },
    "tool.execute.after": async (input, output) => {
      const { stdout } = tell({ hook: "tool.execute.after", input, output });
      if (stdout && typeof output?.output === "string") output.output += `\n\n${stdout}`;
    },
    "chat.message": async (input, output) => {
      tell({ hook: "chat.message", input, output });
    },
    event: async ({ event }) => {
      if (event.type === "session.created" || event.type === "session.idle") tell(event);
    },
  };
};
