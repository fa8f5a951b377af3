// `onLines` is part of `Protocol`. Only test/runner imports it from this path.
export { onLines } from "./Protocol.js"
