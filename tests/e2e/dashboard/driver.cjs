// Takes one JSON string of JavaScript on each line, and answers with its value or its error.
const { chromium } = require("playwright-core");
const http = require("node:http");
const readline = require("node:readline");

const AsyncFunction = (async () => {}).constructor;

async function main() {
  const args = ["--disable-quic", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];
  const browser = await chromium.launch({ executablePath: process.argv[2], args });
  const page = await (await browser.newContext({ viewport: { width: 1280, height: 800 } })).newPage();
  page.setDefaultTimeout(60_000);
  page.on("dialog", (dialog) => dialog.accept());
  // A script's errors, and what the page's security policy has blocked.
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("console", (it) => it.type() === "error" && !it.text().startsWith("Failed to load") && faults.push(it.text()));
  // A server on another port, which keeps what it is sent.
  const elsewhere = { heard: [] };
  const other = http.createServer((request, response) => {
    elsewhere.heard.push({ url: request.url, ...request.headers });
    response.setHeader("content-type", "text/html").end("<p>Elsewhere");
  });
  await new Promise((listening) => other.listen(0, "127.0.0.1", listening));
  elsewhere.url = `http://127.0.0.1:${other.address().port}/`;

  for await (const line of readline.createInterface({ input: process.stdin })) {
    const running = new AsyncFunction("page", "elsewhere", `return (${JSON.parse(line)})`)(page, elsewhere);
    const reply = await running.then((value) => ({ value }), (error) => ({ error: error.message }));
    console.log(JSON.stringify(faults.length ? { error: faults.splice(0).join("\n") } : reply));
  }
  await browser.close();
  other.close();
}

main();
