// The groups that the simulated agy gives for `/usage`, in the form of public captures.
const inHours = (hours) => new Date(Date.now() + hours * 3_600_000).toISOString()

export const quotaOf = (ofGemini, ofOthers = 1) => [
  {
    name: "Gemini Models",
    buckets: [
      { window: "weekly", remaining_fraction: 0.9, reset_time: inHours(72) },
      { window: "5h", remaining_fraction: ofGemini, reset_time: inHours(2) },
    ],
  },
  {
    name: "Claude and GPT models",
    buckets: [
      { window: "weekly", remaining_fraction: ofOthers, reset_time: "1970-01-08T00:00:00Z" },
      { window: "5h", reset_time: inHours(5) },
      { window: "daily", remaining_fraction: 0, disabled: true },
    ],
  },
]
