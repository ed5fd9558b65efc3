// The parts of the server's JSON that the page reads. Times are RFC 3339.

interface Look {
  node: NodeStatus;
  steps: Step[];
  local: boolean;
}

interface NodeStatus {
  node: string;
  time: string;
  product?: string;
  model?: string;
  dryRun: boolean;
  services: { name: string; state: string; waitingFor?: string[] }[];
  policy: { problems: { file: string; line?: number; message: string; warning: boolean }[] };
  resets: { mode: string; pause?: Pause; tokens?: Tokens; current?: Reset };
  stale?: string;
  blind?: string;
  disk?: { path: string; reserveBytes: number; full: boolean; failure?: string };
  missing?: { answering: number; expected: number; overdue: boolean };
  pollingOnly?: string;
  usageUnknown?: string;
  chips: Chip[];
  massIsolations: Mass[];
}

interface Pause {
  who: string;
  why?: string;
  until?: string;
}

interface Mass {
  code: string;
  chips: number;
  nodes: number;
  first: string;
}

interface Fleet {
  time: string;
  nodes: Record<string, number>;
  chips: Record<string, number>;
  pause?: Pause;
  resetting: string[];
  massIsolations: Mass[];
  attention: FleetNode[];
}

interface FleetNode {
  node: string;
  standing: string;
  heard?: string;
  chips: { id: number; state: string }[];
  concerns: string[];
}

interface Tokens {
  left: number;
  limit: number;
  next?: string;
}

interface Chip {
  id: number;
  name: string;
  group: number[];
  state: string;
  level: string;
  networkUnhealthy: boolean;
  networkLevel: string;
  blind?: string;
  withheld?: { detail: string };
  withheldAt?: string;
  faults: { code: string; level: string; since: string }[];
  reasons: Reason[];
  progress: { code: string; text: string; rule: { level: string } }[];
  holders: { pod?: string; pid?: number }[];
  release?: { due?: string; obstacle?: string; detail?: string };
  blocked?: { detail: string; until?: string };
  repair?: { detail: string };
  tokens?: Tokens;
}

interface Reason {
  kind: string;
  code?: string;
  level: string;
  time: string;
  who?: string;
  why?: string;
  adopted?: boolean;
  rule?: { times?: number; windowSeconds?: number; faultTimeoutSeconds?: number };
}

interface Timeline {
  lanes: Record<number, Lane>;
  resets: RecordedReset[];
  partial: boolean;
}

interface Lane {
  faults?: LaneEvent[];
  decisions?: LaneEvent[];
  notes?: LaneEvent[];
  cut: boolean;
}

interface LaneEvent {
  sequence: number;
  time: string;
  kind: string;
  text: string;
  code?: string;
  level?: string;
  rule?: string;
  since?: string;
}

interface Reset {
  id: string;
  chip: number;
  group: number[];
  codes: string[];
  traceId?: string;
  started: string;
  phase?: string;
  finished?: string;
  outcome?: string;
  error?: string;
  notes?: string[];
}

interface RecordedReset extends Reset {
  steps: Step[];
  hooks: Hook[];
}

interface Step {
  name: string;
  started: string;
  millis: number;
  error?: string;
}

interface Hook {
  hook: string;
  plugin: string;
  outcome: string;
  error?: string;
  started: string;
  finished: string;
  outputAt?: number;
}

/** All that one drawing of the page depends on. Times are Unix milliseconds by the node's clock. */
interface Scene extends Look {
  now: number;
  timeline: Timeline;
  /** The id of the chip whose details are shown. */
  selected: number | undefined;
  /** How far back the timeline goes, in milliseconds; 0 to fit its events. */
  range: number;
  /** Hook output that has been fetched, by journal entry. */
  outputs: Map<number, string>;
}
