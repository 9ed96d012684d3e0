// The official SDK's client. It reads {server, steps} and prints what each step got.
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");
const { StreamableHTTPClientTransport } = require("@modelcontextprotocol/sdk/client/streamableHttp.js");
const { CreateMessageRequestSchema } = require("@modelcontextprotocol/sdk/types.js");

async function main() {
  const { server, steps } = JSON.parse(require("node:fs").readFileSync(0, "utf8"));
  const client = new Client({ name: "test", version: "1" }, { capabilities: { sampling: {} } });
  client.setRequestHandler(CreateMessageRequestSchema, () => ({
    model: "scripted",
    role: "assistant",
    content: { type: "text", text: "sampled" },
  }));
  await client.connect(
    Array.isArray(server)
      ? new StdioClientTransport({ command: server[0], args: server.slice(1) })
      : new StreamableHTTPClientTransport(new URL(server)),
  );
  const results = [];
  for (const [method, params] of steps) {
    results.push(await client[method](params).catch((error) => ({ thrown: error.message })));
  }
  await client.close();
  console.log(JSON.stringify(results));
}

main();
