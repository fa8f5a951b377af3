// A web server on loopback that takes alerts.
import { once } from "node:events"
import { createServer } from "node:http"
import { text } from "node:stream/consumers"
import { setTimeout } from "node:timers/promises"
import { onTestFinished } from "vitest"

/** It answers with `status` after `delay`, and a test may change both. `"silent"` never answers. */
export const startReceiver = async (status = 200) => {
  const receiver = { status, posts: [], delay: 0 }
  const server = createServer(async (request, response) => {
    const body = await text(request)
    if (receiver.status === "silent") return
    if (request.url === "/elsewhere") return response.end()
    if (receiver.status === 200)
      receiver.posts.push({ path: request.url, headers: request.headers, body })
    await setTimeout(receiver.delay)
    response.writeHead(receiver.status, { location: "/elsewhere" }).end()
  })
  await once(server.listen(0, "127.0.0.1"), "listening")
  onTestFinished(() => server.close().closeAllConnections())
  const origin = `http://127.0.0.1:${server.address().port}`
  const alerts = () => receiver.posts.map(({ body }) => JSON.parse(body))
  const events = () => alerts().map(({ event, lane }) => `${lane} ${event}`)
  return Object.assign(receiver, { origin, url: `${origin}/hooks/secret-part`, alerts, events })
}
