// Takes one JSON string of JavaScript on each line, and answers with its value or its error.
const { chromium } = require("playwright-core");
const http = require("node:http");
const readline = require("node:readline");

const AsyncFunction = (async () => {}).constructor;

async function main() {
  const args = ["--disable-quic", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];
  const browser = await chromium.launch({ executablePath: process.argv[2], args });
  const page = await browser.newPage();
  page.setDefaultTimeout(60_000);
  page.on("dialog", (dialog) => dialog.accept());
  const other = http.createServer((_, response) => response.setHeader("content-type", "text/html").end("<p>Elsewhere"));
  await new Promise((listening) => other.listen(0, "127.0.0.1", listening));
  const elsewhere = `http://127.0.0.1:${other.address().port}/`;

  for await (const line of readline.createInterface({ input: process.stdin })) {
    const running = new AsyncFunction("page", "elsewhere", `return (${JSON.parse(line)})`)(page, elsewhere);
    console.log(JSON.stringify(await running.then((value) => ({ value }), (error) => ({ error: error.message }))));
  }
  await browser.close();
  other.close();
}

main();
