// An OTLP/HTTP collector on loopback, for one test.
import { once } from "node:events"
import { createServer } from "node:http"
import { text } from "node:stream/consumers"
import { onTestFinished } from "vitest"

const byKey = (attributes) =>
  Object.fromEntries(attributes.map(({ key, value }) => [key, Object.values(value)[0]]))

export const startCollector = async ({ silent = false } = {}) => {
  const requests = []
  const server = createServer(async (request, response) => {
    requests.push({ url: request.url, headers: request.headers, body: await text(request) })
    if (!silent) response.end("{}")
  })
  const close = () => {
    server.close()
    server.closeAllConnections()
  }
  onTestFinished(close)
  await once(server.listen(0, "127.0.0.1"), "listening")
  const spans = () =>
    requests
      .flatMap(({ body }) => JSON.parse(body).resourceSpans)
      .flatMap(({ resource, scopeSpans }) =>
        scopeSpans[0].spans.map((span) => ({
          ...span,
          attributes: byKey(span.attributes),
          resource: byKey(resource.attributes),
        })),
      )
  return { url: `http://127.0.0.1:${server.address().port}`, requests, spans, close }
}
