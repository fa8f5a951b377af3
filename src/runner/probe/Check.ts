/** One row of the probe's table. What could not be shown is a `fail`. */
export interface Check {
  readonly name: string
  readonly status: "pass" | "fail"
  readonly detail: string
}

export const pass = (name: string, detail: string): Check => ({ name, status: "pass", detail })

export const fail = (name: string, detail: string): Check => ({ name, status: "fail", detail })

export const failed = (check: Check): boolean => check.status === "fail"
