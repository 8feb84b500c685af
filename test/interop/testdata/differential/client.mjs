// Makes a call for each line of input. differential_clients_test.go gives the format.
import http from "node:http";
import http2 from "node:http2";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";

const agent = new http.Agent({ keepAlive: true });
let session;

const client = {
  http: {
    close: () => agent.destroy(),
    call: (method, url, body, signal) =>
      new Promise((resolve, reject) => {
        const read = (response) => text(response).then((got) => resolve(`${response.statusCode} ${got}`), reject);
        http.request(url, { method, agent, signal }, read).on("error", reject).end(body);
      }),
  },
  http2: {
    close: () => session?.destroy(),
    call: (method, url, body, signal) =>
      new Promise((resolve, reject) => {
        // Node leaves it to the app to replace a session. A session's error reaches its streams too.
        if (!session || session.closed || session.destroyed) session = http2.connect(url.origin).on("error", () => {});
        const stream = session.request({ ":method": method, ":path": url.pathname + url.search }, { signal });
        let status;
        stream.on("response", (headers) => (status = headers[":status"]));
        text(stream.end(body)).then((got) => resolve(`${status ?? "error no response"} ${got}`), reject);
      }),
  },
}[process.argv[2]];

for await (const line of createInterface({ input: process.stdin })) {
  if (line === "disconnect") {
    client.close();
    console.log("done");
    continue;
  }
  const [method, url, upload, millis] = line.split(" ");
  const answer = await client
    .call(method, new URL(url), "x".repeat(upload) || undefined, AbortSignal.timeout(Number(millis)))
    .catch((error) => `error ${error}`);
  console.log(answer.replaceAll("\n", " "));
}
client.close();
