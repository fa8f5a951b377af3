// The loop operations with their services: the one module that is loaded on demand.
import { flow } from "effect/Function"
import * as Diagnose from "./Diagnose.js"
import * as Nuke from "./Nuke.js"
import * as Restart from "./Restart.js"
import { provide } from "./Services.js"
import * as Status from "./Status.js"
import * as Watch from "./Watch.js"

export const diagnose = flow(Diagnose.run, provide)
export const status = flow(Status.run, provide)
export const restart = flow(Restart.run, provide)
export const nuke = flow(Nuke.run, provide)
export const check = flow(Watch.pass, provide)
export const watch = Watch.forever
