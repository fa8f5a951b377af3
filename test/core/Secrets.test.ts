import { expect, it } from "vitest"
import * as Redact from "../../src/core/Redact.js"
import * as Secrets from "../../src/core/Secrets.js"

const shown = (printed, secrets) => Redact.text(`refused ${printed} today`, secrets)

it.each([
  ["AWS_SECRET_ACCESS_KEY", "/JalrXUtn/K7MDENG/bPxRfiCY"],
  ["AZURE_CLIENT_SECRET", "a~b.c"],
  ["PGPASSWORD", "1234"],
  ["DB_PASS", "tiger"],
  ["MYSQL_PWD", "S3cr3tPassw0rd"],
  ["GATEWAY", "swordfish"],
  ["EXTRA", "pw12"],
  ["OPENAI_API_KEY", " padded\n", "padded"],
  ["SERVICE_TOKEN", "a+b/c=", "a%2Bb%2Fc%3D"],
  ["ANTHROPIC_CUSTOM_HEADERS", "X-Team: red\nX-Gate: abc123", "abc123"],
  ["https_proxy", "bob:tiger@proxy:8080", "tiger"],
  ["HTTPS_PROXY", "http://bob:ti@g/er@proxy:8080", "ti@g/er"],
  ["HTTPS_PROXY", "http://bob:tiger@proxy:8080", btoa("bob:tiger")],
  ["DATABASE_HOST", "postgres://bob:tiger@db/main", "tiger"],
  ["BASE_URL", "https://gateway.test/v1?code=abc123", "abc123"],
])("hides the secret of %s=%j", (name, value, printed = value) => {
  expect(shown(printed, Secrets.ofEnvironment({ [name]: value }))).toBe("refused … today")
})

it.each([
  ["PATH", "bin:/usr/local/bin"],
  ["HOME", "/home/someone"],
  ["OLDPWD", "/home/someone"],
  ["LANG", "en_US.UTF-8"],
  ["CI", "true"],
  ["SKIP_BEDROCK_AUTH", "true"],
  ["RUNNER_OS", "Linux"],
  ["API_TIMEOUT_MS", "60000000"],
  ["AWS_REGION", "us-east-1"],
  ["ANTHROPIC_MODEL", "claude-sonnet-4-5"],
  ["GOOGLE_APPLICATION_CREDENTIALS", "/etc/gcloud/account.json"],
  ["SSH_AUTH_SOCK", "/run/user/1000/agent"],
  ["WORKSPACE", "/srv/checkout/main"],
  ["ANTHROPIC_BASE_URL", "https://gateway.example.com/v1", "gateway.example.com"],
])("leaves %s=%s in a message", (name, value, printed = value) => {
  expect(shown(printed, Secrets.ofEnvironment({ [name]: value }))).toBe(`refused ${printed} today`)
})

it.each([
  [["--api-key", "tiger"]],
  [["-c", "KEY='tiger' agent --fast"]],
  [["-H", "X-Api-Key: tiger"]],
  [["--proxy=http://bob:tiger@proxy"]],
])("hides the secret in the arguments %j, and no flag", (args) => {
  const secrets = Secrets.ofArguments([...args, "--no-auth", "--output-format", "stream-json"])
  expect(shown("tiger --output-format stream-json", secrets)).toBe(
    "refused … --output-format stream-json today",
  )
})

it("hides the tokens of a stored login, whatever its form", () => {
  const login = JSON.stringify({
    auth_mode: "chatgpt",
    tokens: { refresh_token: "tiger", token_type: "Bearer" },
  })
  expect(shown("chatgpt tiger", Secrets.ofLoginFile(`\uFEFF${login}`))).toBe(
    "refused chatgpt … today",
  )
  expect(shown("tiger", Secrets.ofLoginFile("tiger\n"))).toBe("refused … today")
})
