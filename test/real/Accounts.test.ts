// A lane runs on the account that the user's own CLI would use. Every user here also has a personal
// login.
import { describe, expect, it } from "vitest"
import { vendorWorld } from "../support/RealLanes.js"

const run = (world) => world.json(["run", "Name a river."])

const signedIn = async (kind, options) => {
  const world = await vendorWorld(kind, { text: "The Nile." }, options)
  await world.signIn("personal")
  return world
}

const hostsOf = (world) => [...new Set(world.model.requests.map(({ headers }) => headers.host))]

/** What `gcloud auth application-default login` leaves. */
const signInToGoogleCloud = (world) => {
  const { refresh_token } = JSON.parse(world.accounts.signIn("gemini", "company"))
  const login = {
    type: "authorized_user",
    client_id: "made-up",
    client_secret: "made-up",
    refresh_token,
  }
  world.write("home/.config/gcloud/application_default_credentials.json", JSON.stringify(login))
}

describe("claude", () => {
  const bedrock = { CLAUDE_CODE_USE_BEDROCK: "1", AWS_REGION: "us-east-1" }
  const bedrockHost = "bedrock-runtime.us-east-1.amazonaws.com"

  it.each([
    [
      "Bedrock, by exported keys",
      bedrockHost,
      ({ env, accounts }) =>
        Object.assign(env, bedrock, {
          AWS_ACCESS_KEY_ID: accounts.keyOf("company"),
          AWS_SECRET_ACCESS_KEY: "made-up",
        }),
    ],
    [
      "Bedrock, by a profile that its settings name",
      bedrockHost,
      ({ write, accounts }) => {
        write(
          "home/.claude/settings.json",
          JSON.stringify({ env: { ...bedrock, AWS_PROFILE: "work" } }),
        )
        write(
          "home/.aws/credentials",
          `[work]\naws_access_key_id=${accounts.keyOf("company")}\naws_secret_access_key=x\n`,
        )
      },
    ],
    [
      "Vertex AI",
      "aiplatform.googleapis.com",
      (world) => {
        signInToGoogleCloud(world)
        const project = {
          CLOUD_ML_REGION: "global",
          ANTHROPIC_VERTEX_PROJECT_ID: "p",
          GOOGLE_CLOUD_PROJECT: "p",
        }
        Object.assign(world.env, { CLAUDE_CODE_USE_VERTEX: "1", ...project })
      },
    ],
    [
      "Foundry",
      "company.services.ai.azure.com",
      ({ env, accounts }) =>
        Object.assign(env, {
          CLAUDE_CODE_USE_FOUNDRY: "1",
          ANTHROPIC_FOUNDRY_RESOURCE: "company",
          ANTHROPIC_FOUNDRY_API_KEY: accounts.keyOf("company"),
        }),
    ],
    [
      "a gateway that its settings name",
      "gateway.anthropic.com",
      ({ write, accounts }) => {
        const env = {
          ANTHROPIC_BASE_URL: "https://gateway.anthropic.com",
          ANTHROPIC_AUTH_TOKEN: accounts.keyOf("company"),
        }
        write("home/.claude/settings.json", JSON.stringify({ env }))
      },
    ],
  ])("uses %s", async (_, host, setUp) => {
    const world = await signedIn("claude")
    setUp(world)
    expect(await run(world)).toMatchObject({ code: 0, evidence: { isolation: "tool_less" } })
    expect([[...new Set(world.billed())], hostsOf(world)]).toEqual([["company"], [host]])
  })

  it.each(["newest", "oldest"])(
    "(%s) does not fall back to the login when Bedrock has no credentials",
    async (release) => {
      const world = await signedIn("claude", { release })
      Object.assign(world.env, bedrock)
      const result = await run(world)
      expect(result).toMatchObject({
        code: 77,
        guidance: expect.stringContaining("CLAUDE_CODE_USE_BEDROCK"),
      })
      expect([result.command, world.billed()]).toEqual([
        "lanekeeper preflight --lane claude --deep",
        [],
      ])
    },
  )

  it("uses a Console login, unless there is a subscription's too", async () => {
    const world = await vendorWorld("claude", { text: "The Nile." })
    const file = world.write(
      "home/.claude.json",
      JSON.stringify({ primaryApiKey: world.accounts.keyOf("console") }),
    )
    expect(await run(world)).toMatchObject({ code: 0, evidence: { auth_route: file } })
    await world.runOwnCli()
    await world.signIn("personal")
    await run(world)
    await world.runOwnCli()
    expect(world.billed()).toEqual(["console", "console", "personal", "personal"])
  })
})

describe("gemini", () => {
  const select = (world, selectedType) =>
    world.write(
      "home/.gemini/settings.json",
      JSON.stringify({ security: { auth: { selectedType } } }),
    )

  it.each([
    ["gemini-api-key", "key"],
    ["oauth-personal", "personal"],
  ])("follows a selectedType of %s, as the user's own CLI does", async (selectedType, account) => {
    const world = await signedIn("gemini")
    select(world, selectedType)
    world.write("home/.gemini/.env", `GEMINI_API_KEY=${world.accounts.keyOf("key")}\n`)
    expect(await run(world)).toMatchObject({ code: 0 })
    await world.runOwnCli()
    expect(world.billed()).toEqual([account, account])
  })

  it("uses Vertex AI when exported variables choose it", async () => {
    const world = await signedIn("gemini")
    signInToGoogleCloud(world)
    Object.assign(world.env, {
      GOOGLE_GENAI_USE_VERTEXAI: "true",
      GOOGLE_CLOUD_PROJECT: "p",
      GOOGLE_CLOUD_LOCATION: "global",
    })
    expect(await run(world)).toMatchObject({
      code: 0,
      evidence: { auth_route: "GOOGLE_GENAI_USE_VERTEXAI" },
    })
    expect([world.billed(), hostsOf(world)]).toEqual([["company"], ["aiplatform.googleapis.com"]])
  })
})

it("sends Codex's key to the gateway that its settings name", async () => {
  const world = await signedIn("codex")
  world.env.CODEX_API_KEY = world.accounts.keyOf("company")
  world.write("home/.codex/config.toml", 'openai_base_url = "https://gateway.openai.com/v1"\n')
  expect(await run(world)).toMatchObject({ code: 0 })
  expect([world.billed(), hostsOf(world)]).toEqual([["company"], ["gateway.openai.com"]])
})
