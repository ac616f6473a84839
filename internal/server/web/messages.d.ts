// The API's messages in JSON, as far as the pages read them. See api/berth/v1.
declare namespace Api {
  interface Info { caller: { name: string; role: string }; version: string }
  interface Usage { capacity: number[]; used: number[] }
  interface Column { name: string; type: string; values: string[]; rows: number[]; cells: number[] }
  interface NodeTable { ids: string[]; flags: number[]; instances: number[]; cpu: Usage; memory: Usage; gpu: Usage; attributes: Column[] }
  interface FleetUpdate { full: boolean; idle: boolean; nodes: NodeTable; removedNodes: string[]; jobs: number; waiting: number; active: number; changedJobs: string[]; anyJobChanged: boolean }
  interface Resources { cpuMillis: string; memoryBytes: string; gpuMillis: string; named: Record<string, string> }
  interface Attribute { name: string; value: string; type: string; owner: string }
  interface Node {
    id: string; host: string; state: string; external: boolean; cordoned: boolean; draining: boolean; instances: number
    attributes: Record<string, string>; owned: Attribute[]; capacity: Resources; used: Resources
    cordonedDevices: Record<string, { names: string[] }>
    suspicions: { device: string; jobs: string[]; avoidedUntil?: string }[]
    warnings: string[]; fault: string; accounts: string[]
  }
  interface Event { time: string; actor: string; action: string; detail: string; changes: { name: string; owner: string; old?: string; new?: string; reported?: string }[] }
  interface Operator { op: string; key: string; values: string[] }
  interface Rule { kind: string; type: string; operators: Operator[]; scope: string; mutual: boolean }
  interface Spec {
    command: string[]; hold: boolean; resources: Record<string, string>; labels: string[]; affinities: Rule[]
    requiredPriority: boolean; preferredPriority?: boolean; preferredAntiOtherLabels: boolean
    limits: { match: Operator[]; per: string; min: number; max?: number; mutual: boolean }[]
    spread: { over: string; maxSkew: number; match: Operator[] }[]
    pack: string[]; gang: boolean; together: string; tolerate: string[]; strategy: string; priority: number; restart: string
    indexes: string; maxRunning: number; retries: number; timeLimit?: string; ports: Record<string, number>; group: string; ready: string
    image: string; imageDigest: string; mounts: string[]
  }
  interface Job {
    id: string; name: string; owner: string; spec: Spec; count: number; state: string; reason: string; unschedulable: boolean
    waiting: number; active: number; submitted: string; ended: string | null; cause: string; rollout?: Rollout
    version: number; exitCode?: number; crashes: number; ready: number; progress: { succeeded: number; failed: number; stopped: number; failedIndexes: string }
  }
  interface Rollout { kind: string; state: string; moved: number; outdated: number; started?: string; ended?: string; fromVersion: number; reason: string; failedInstance: string }
  interface Instance {
    id: string; job: string; jobId: string; index: number; node: string; state: string; exitCode?: number; reason: string; stopping: boolean
    devices: Record<string, { names: string[] }>; drift: string[]; created: string; lostOutput: string
    version: number; cause: string; crashes: number; started?: string; ended?: string; peakMemoryBytes: string
    address: string; ports: Record<string, number>; ready: boolean; pull?: { doneBytes: string; totalBytes: string }
  }
  interface Endpoint { index: number; node: string; address: string; ports: Record<string, number> }
  interface Failure { latest: Instance; indexes: number; nodes: number }
  interface Relatives { relation: string; jobs: Job[]; total: number }
  interface Description {
    job: Job; indexes: string; failures: Failure[]; relatives: Relatives[]; endpoints: Endpoint[]; drifted: Instance[]; driftFound: number; driftChecked: number
    rollbackVersion: number
  }
  type JobCounts = Record<'all' | 'waiting' | 'running' | 'failing' | 'succeeded' | 'stopped', number>
  interface Affected { job: string; index: number; node?: string; from?: string; reason?: string }
  interface Plan { placements: Affected[]; unplaced: Affected[]; stops: Affected[]; drift: Affected[]; warnings: string[]; promise: string; nodes: string[] }
  interface Submission { job: Job; outcome: string; difference: string; warnings: string[] }
  interface NodeVerdict { node: string; feasible: boolean; affinityRank: number; failures: string[] }
  interface Explanation {
    verdict: string; summary: string; node: string; why: string[]; total: number; notes: string[]; nodes: NodeVerdict[]
    funnel: { condition: string; removed: number; remaining: number; failing: number }[]
    mends: { text: string; node: string; fits: number }[]
  }
  interface LogPiece {
    instance: string; index: number; stderr: boolean; offset: string; data: string; problem: string; tailAt?: string; start?: { stdout: string; stderr: string }
  }

  interface Replies {
    GetInfo: Info
    GetNode: { node: Node }
    DescribeJob: Description
    GetInstance: { instance: Instance }
    FindNodes: { nodes: string[]; instances: number[] }
    ListJobs: { jobs: Job[]; nextPageToken: string }
    CountJobs: JobCounts & { searched: number }
    ListOwners: { owners: { name: string }[] }
    ListInstances: { instances: Instance[]; nextPageToken: string }
    ListEvents: { events: Event[] }
    Explain: { explanation: Explanation }
    Plan: { plan: Plan }
  }
  type Change = 'Submit' | 'Stop' | 'Scale' | 'Retry' | 'Rollback' | 'Cordon' | 'Uncordon' | 'Drain' | 'RemoveNodes' | 'ChangeAttributes'
  type Calls = Replies & Record<Change, { plan: Plan; warnings?: string[]; submissions?: Submission[]; job?: Job; fromVersion?: number }>
  interface Streams {
    WatchFleet: FleetUpdate
    Logs: LogPiece
  }
}
