import type { Provide } from "./Services.js"

export type Operations = object

export const make = (_: Provide): Operations => ({})
