// What exporting spans adds to a whole `preflight`, by the collector's state. The cases take turns.
import { ok } from "node:assert/strict"
import { execFile } from "node:child_process"
import { once } from "node:events"
import { createServer } from "node:http"
import { promisify } from "node:util"
import { binary, median, scratch, table, timed } from "./support/measure.js"

const rounds = 21
const HOME = scratch()

const listen = async (answer) => {
  const server = createServer((request, response) => {
    server.requests++
    request.resume().on("end", () => answer(response))
  })
  await once(server.listen(0, "127.0.0.1").unref(), "listening")
  return Object.assign(server, { requests: 0, url: `http://127.0.0.1:${server.address().port}` })
}

const collectors = {
  "None set": undefined,
  Answers: await listen((response) => response.end("{}")),
  "Answers 503": await listen((response) => response.writeHead(503).end()),
  "Never answers": await listen(() => {}),
  "Refuses the connection": (await listen(() => {})).close(),
}

const cases = Object.entries(collectors).map(([name, server]) => ({ name, server, times: [] }))
for (let round = 0; round < rounds; round++) {
  for (const { server, times } of cases) {
    const env = { HOME, OTEL_EXPORTER_OTLP_ENDPOINT: server?.url }
    const args = [binary, "preflight", "--lane", "extract"]
    times.push(await timed(() => promisify(execFile)(process.execPath, args, { env })))
  }
}

const row = table("Collector", "Median ms", "Added ms", "Slowest ms")
for (const { name, server, times } of cases) {
  ok(!server?.listening || server.requests >= rounds, `${name}: no spans were sent`)
  row(
    name,
    ...[median(times), median(times) - median(cases[0].times), Math.max(...times)].map(Math.round),
  )
}
