// The messages of the queue, usage and devices. See messages.d.ts.
declare namespace Api {
  interface Queued {
    job: string; id: string; owner: string; position: number; priority: number; waiting: number; since?: string; reason: string
    startsBy?: string; startsAbout?: string; blind: boolean
  }
  interface Share { name: string; weight: number; due: number; used: number; waiting: number }
  interface Span { job: string; jobId: string; owner: string; instances: number; start?: string; end?: string; blindStart: boolean; blindEnd: boolean }
  interface TimelineRow { nodes: string[]; nodeCount: number; running: Span[]; expected: Span[]; omittedJobs: number; reservation?: Span }
  interface Schedule {
    now: string; queue: { queue: Queued[]; omitted: number }; parties: { share: Share; members: Share[] }[]; omittedOwners: number
    timeline: TimelineRow[]; omittedNodes: number
  }
  interface UsageRow { owner: string; team: string; start?: string; hours: Record<string, number> }
  interface UsageReport { usage: UsageRow[]; since: string; until: string; step?: string; csv: string }
  interface DeviceUse {
    resource: string; name: string; state: string; usedMillis: number; omittedHolders: number
    holders: { job: string; jobId: string; index: number; owner: string; millis: number }[]
  }
  interface Outage { node: string; device: string; kind: string; reason: string; since?: string; until?: string; instances: number }

  interface Replies {
    GetSchedule: Schedule
    GetUsage: UsageReport
    ListDevices: {
      nodes: { id: string; devices: DeviceUse[]; reservedFor: string }[]; total: number; resources: string[]
      counts: { state: string; devices: number }[]; holdings: { owner: string; millis: string }[]
    }
    ListOutages: Record<'lost' | 'closed' | 'avoided', { outages: Outage[]; total: number }>
  }
}
