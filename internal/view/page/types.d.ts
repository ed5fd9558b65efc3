// Generated from the server's types by: go test ./internal/view/page -run Types -update
// Times are RFC 3339.

declare namespace answer {
  interface Answer {
    cause: answer.Cause;
    out: boolean;
    code?: string;
    text: string;
    returns?: string;
    wait?: string;
  }
  type Cause = "not-back" | "person" | "rule" | "listed" | "reset" | "absent" | "fault" | "check" | "card" | "withheld" | "unknown" | "degraded" | "flapping" | "none";
  interface Next {
    step: answer.Step;
    by: answer.Owner;
    at?: string;
    text: string;
    callsPerson?: boolean;
    for?: string;
  }
  type Owner = "npuguard" | "person";
  type Step = "wait" | "drain" | "reset" | "check" | "release" | "reboot" | "replace" | "inspect";
}

declare namespace history {
  type Kind = "fault" | "escalation" | "release" | "command" | "blocked" | "drain" | "reset" | "reboot" | "hook" | "check" | "burst" | "maintenance" | "part" | "vnpu" | "switch" | "policy" | "brake" | "blindness" | "daily";
}

declare namespace page {
  interface Event {
    time: string;
    kind: history.Kind;
    event?: status.Assertion;
    text: string;
    code?: string;
    level?: status.Level;
    rule?: status.ReasonKind;
    since?: string;
  }
  interface Hook {
    awaited: boolean;
    outputAt?: number;
    resetId: string;
    occasionId?: string;
    hook: status.Hook;
    plugin: string;
    outcome: status.HookOutcome;
    error?: string;
    started: string;
    finished: string;
    output?: string;
  }
  interface Lane {
    faults?: page.Event[];
    decisions?: page.Event[];
    notes?: page.Event[];
    cut: boolean;
  }
  interface Line {
    time: string;
    kind: history.Kind;
    text: string;
    expected?: boolean;
    code?: string;
    words?: string;
  }
  interface Look {
    node: status.Node;
    seen: Record<number, status.State>;
    next: Record<number, status.Advice[]>;
    steps?: status.Step[];
    local: boolean;
  }
  interface Overview {
    time: string;
    nodes: Record<status.Standing, number>;
    chips: Record<status.State, number>;
    pause?: status.Pause;
    brake?: status.Brake;
    resetting: number;
    massIsolations: status.Mass[];
    moreMass: number;
    policies: status.PolicyUse[];
    morePolicies: number;
    filter: string;
    refusal?: string;
    found: number;
    needy: number;
    from: number;
    pageSize: number;
    rows: status.Match[];
  }
  interface Reset {
    started: string;
    hooks: page.Hook[];
    id: string;
    chip: number;
    group: number[];
    codes: string[];
    tokensLeft: number;
    order?: status.Order;
    traceId?: string;
    phase?: status.ResetPhase;
    finished?: string;
    outcome?: status.Outcome;
    error?: string;
    notes?: string[];
    steps?: status.Step[];
  }
  interface Story {
    lines: page.Line[];
    notes: string[];
  }
  interface Timeline {
    lanes: Record<number, page.Lane>;
    resets: page.Reset[];
    tries?: page.Try[];
    turns?: page.Turn[];
    partial: boolean;
    since?: string;
    turnsCut?: boolean;
    words?: Record<string, string>;
  }
  interface Try {
    id: string;
    chip: number;
    started: string;
    finished?: string;
    end?: status.CheckEnd;
    text: string;
    hooks: page.Hook[];
  }
  interface Turn {
    time: string;
    kind: history.Kind;
    chips?: number[];
    text: string;
    step?: status.Kind;
    until?: string;
  }
}

declare namespace role {
  type Role = "bus" | "detector" | "upgrader" | "resetter" | "hookrunner" | "cmwriter" | "allocator" | "observer" | "plugin" | "operator";
}

declare namespace status {
  interface Advice {
    text: string;
    command?: string;
  }
  type Assertion = "" | "occur" | "recover" | "notice";
  interface Block {
    cause: status.BlockCause;
    detail: string;
    holders?: status.Holder[];
    until?: string;
  }
  type BlockCause = "" | "disabled" | "level" | "paused" | "other-reset" | "unknown-group" | "in-use" | "usage-unknown" | "idle-wait" | "budget" | "dry-run" | "driver-healthy" | "stale-health" | "fleet-limit" | "hub-unreachable" | "maintenance" | "check" | "deferred";
  interface Brake {
    since: string;
    chips: number;
    nodes: number;
  }
  interface Check {
    cause: status.CheckCause;
    text: string;
    since: string;
    started?: string;
    failures: number;
    tries: number;
    givenUp?: boolean;
    who?: string;
    why?: string;
    awaited?: boolean;
    releases?: boolean;
  }
  type CheckCause = "" | "release" | "reset" | "reboot" | "part" | "order";
  type CheckEnd = "" | "passed" | "failed" | "overridden" | "called-off";
  interface CheckResult {
    end: status.CheckEnd;
    time: string;
    text: string;
    said?: string;
  }
  interface Chip {
    id: number;
    name: string;
    card: number;
    group: number[];
    noGroup?: string;
    state: status.State;
    next?: answer.Next;
    answer: answer.Answer;
    flaps?: string;
    heldBack?: status.HeldBack;
    maintenance?: status.Maintenance;
    unhealthy: boolean;
    level: status.Level;
    networkUnhealthy: boolean;
    networkLevel: status.Level;
    absent: boolean;
    blind?: string;
    withheld?: status.Withholding;
    withheldAt?: string;
    isolationId?: string;
    faults: status.Fault[];
    words?: status.CodeWords[];
    reasons: status.Reason[];
    progress: status.Progress[];
    probation?: status.Probation[];
    holders: status.Holder[];
    usedBy: string[];
    units?: status.Units;
    unoffered?: string[];
    vnpusGone?: status.Gone;
    slice?: status.Slice;
    contestedBy?: string[];
    release?: status.Outlook;
    releases: status.Release[];
    blocked?: status.Block;
    repair?: status.Repair;
    tokens?: status.Tokens;
    part?: status.Part;
    wear?: status.Wear;
    check?: status.Check;
    lastCheck?: status.CheckResult;
    hang?: status.Hang;
    unsampled?: string;
  }
  interface CodeWords {
    code: string;
    title: string;
    advice?: string[];
  }
  interface Deferral {
    group: number[];
    plugin: string;
    since: string;
    until: string;
  }
  interface Digest {
    written: string;
    stale?: boolean;
    lacks?: string;
  }
  interface Disk {
    path: string;
    freeBytes: number;
    reserveBytes: number;
    full: boolean;
    failure?: string;
  }
  interface Drain {
    chip: number;
    group: number[];
    since: string;
    until: string;
    givenUp: boolean;
    held: boolean;
    evictAt?: string;
    evicted?: string[];
    obstacles?: status.DrainObstacle[];
  }
  type DrainMode = "" | "idle" | "hold" | "evict";
  interface DrainObstacle {
    pod?: string;
    detail: string;
  }
  interface Fault {
    code: string;
    level: status.Level;
    network: boolean;
    unhealthy: boolean;
    since: string;
    traceId?: string;
    rule?: status.Rule;
  }
  interface Gone {
    time: string;
    resetId: string;
    templates: string[];
    text: string;
  }
  interface Hang {
    pods: string[];
    pids: number[];
    since: string;
    text: string;
    measured: string;
  }
  interface HeldBack {
    code: string;
    level: status.Level;
    time: string;
    text: string;
  }
  interface Holder {
    chip: number;
    pod?: string;
    pid?: number;
  }
  type Hook = "" | "PreReset" | "CustomReset" | "AfterReset" | "Check" | "Isolated" | "Released" | "NeedsPerson";
  type HookOutcome = "" | "ok" | "failed" | "timed-out" | "crashed" | "unreachable" | "interrupted" | "skipped" | "deferred";
  type Kind = "" | "began" | "evicted" | "gave-up" | "ended";
  type Level = "NormalNPU" | "NotHandleFault" | "SubHealthFault" | "RestartRequest" | "RestartBusiness" | "FreeRestartNPU" | "RestartNPU" | "PreSeparateNPU" | "SeparateNPU" | "ManuallySeparateNPU";
  interface Link {
    standing: status.Standing;
    heard?: string;
    clockAheadSeconds?: number;
  }
  interface Maintenance {
    who: string;
    why?: string;
    since: string;
    until: string;
  }
  interface Mass {
    code: string;
    chips: number;
    nodes: number;
    first: string;
    last: string;
  }
  interface Match {
    found: number[];
    node: string;
    chips: status.MemberChip[];
    concerns: string[];
    pauses: status.Pause[];
    policyHash?: string;
    switches?: status.SwitchVerdict;
    standing: status.Standing;
    heard?: string;
    clockAheadSeconds?: number;
  }
  interface MemberChip {
    id: number;
    name: string;
    state: status.State;
    answer?: answer.Answer;
    next?: answer.Next;
    since?: string;
    codes?: string[];
    repair?: boolean;
    words?: string;
    probation?: boolean;
    worn?: boolean;
  }
  interface Missing {
    answering: number;
    expected: number;
    overdue: boolean;
    next?: answer.Next;
  }
  interface Node {
    node: string;
    time: string;
    product?: string;
    model?: string;
    dryRun: boolean;
    services: status.Service[];
    policy: status.Policy;
    resets: status.Resets;
    driverVersion?: string;
    stale?: string;
    blind?: string;
    disk?: status.Disk;
    pollingOnly?: string;
    diePolicyProblem?: string;
    jobProblems?: string[];
    usageUnknown?: string;
    offering?: status.Offering;
    vnpuProblems?: string[];
    topology?: status.Topology;
    missing?: status.Missing;
    switches?: status.Switches;
    chips: status.Chip[];
    massIsolations: status.Mass[];
    checkers?: string[];
    brake?: status.Brake;
    setAside?: status.SetAside[];
    hub?: status.Link;
    digest?: status.Digest;
    words?: Record<string, string>;
  }
  type Obstacle = "" | "manual" | "fault-active" | "unreadable" | "service-down" | "check" | "other";
  interface Offering {
    way: unit.Way;
    text: string;
    resources: string[];
    ignored?: string;
    refused?: string;
    sliceProblem?: string;
  }
  interface OpenOrder {
    chip: number;
    group: number[];
    until?: string;
    blocked?: status.Block;
    id: string;
    who: string;
    why?: string;
    overBudget?: boolean;
    given: string;
    text: string;
  }
  interface Order {
    id: string;
    who: string;
    why?: string;
    overBudget?: boolean;
    given: string;
    text: string;
  }
  type Outcome = "" | "succeeded" | "failed" | "aborted" | "interrupted";
  interface Outlook {
    due?: string;
    obstacle?: status.Obstacle;
    detail?: string;
  }
  interface Part {
    dieId?: string;
    serial?: string;
    text: string;
    since?: string;
    from?: string;
    asking?: boolean;
  }
  interface Pause {
    who: string;
    why?: string;
    since: string;
    until?: string;
    fleet?: boolean;
    text: string;
    command: string;
  }
  interface Policy {
    loaded: boolean;
    hash?: string;
    codes: number;
    frequencyRules: number;
    durationRules: number;
    words?: number;
    plugins: string[];
    problems: status.Problem[];
    notices?: Record<string, number>;
    unreached?: string[];
  }
  interface PolicyUse {
    hash: string;
    nodes: number;
  }
  interface Probation {
    code: string;
    until?: string;
    releasesLeft?: number;
    text?: string;
  }
  interface Problem {
    file: string;
    line?: number;
    column?: number;
    message: string;
    warning: boolean;
  }
  interface Progress {
    code: string;
    occurrences: string[];
    rule: status.Rule;
    text: string;
  }
  interface Reason {
    kind: status.ReasonKind;
    text: string;
    code?: string;
    level: status.Level;
    time: string;
    occurrences?: string[];
    earlierOccurrences?: number;
    who?: string;
    why?: string;
    adopted?: boolean;
    rule?: status.Rule;
    relapse?: status.Relapse;
    quietSeconds?: number;
    release?: status.Outlook;
  }
  type ReasonKind = "frequency" | "duration" | "manual" | "autofill";
  interface Reboots {
    asked: boolean;
    chips: number[];
    tried: number[];
    withheld?: string;
    barredUntil?: string;
  }
  interface Relapse {
    count: number;
    onProbation?: boolean;
    forGood?: boolean;
    releasesLeft?: number;
    texts?: string[];
  }
  interface Release {
    kind: status.ReleaseKind;
    time: string;
    who?: string;
    why?: string;
    reason: status.Reason;
    withdrawn?: boolean;
    text: string;
  }
  type ReleaseKind = "" | "auto" | "manual" | "policy-changed" | "set-aside";
  interface Repair {
    cause: status.BlockCause;
    detail: string;
  }
  interface Reset {
    id: string;
    chip: number;
    group: number[];
    codes: string[];
    tokensLeft: number;
    order?: status.Order;
    traceId?: string;
    started?: string;
    phase?: status.ResetPhase;
    finished?: string;
    outcome?: status.Outcome;
    error?: string;
    notes?: string[];
    steps?: status.Step[];
  }
  type ResetMode = "unknown" | "off" | "on" | "dry-run";
  type ResetPhase = "" | "confirm" | "fence" | "pre-reset" | "refence" | "recheck" | "call" | "drain" | "boot" | "verify" | "custom-reset" | "reread";
  interface Resets {
    mode: status.ResetMode;
    pause?: status.Pause;
    pauses: status.Pause[];
    tokens?: status.Tokens;
    windowSeconds?: number;
    drainMode?: status.DrainMode;
    drains?: status.Drain[];
    checks?: status.Try[];
    deferrals?: status.Deferral[];
    current?: status.Reset;
    last?: status.Reset;
    reboots?: status.Reboots;
    orders?: status.OpenOrder[];
  }
  interface Rule {
    level: status.Level;
    times?: number;
    windowSeconds?: number;
    faultTimeoutSeconds?: number;
  }
  interface Service {
    name: role.Role;
    state: status.ServiceState;
    waitingFor?: string[];
    version?: string;
    pid?: number;
    saved?: string;
  }
  type ServiceState = "ready" | "waiting" | "down" | "frozen" | "unused";
  interface SetAside {
    name: string;
    product?: string;
    time: string;
    reasons: status.Reason[];
  }
  interface Slice {
    tainted: boolean;
    text: string;
  }
  type Standing = "current" | "behind" | "silent";
  type State = "resetting" | "checking" | "isolated" | "absent" | "unhealthy" | "maintenance" | "blind" | "withheld" | "held" | "draining" | "degraded" | "healthy" | "unknown";
  interface Step {
    name: string;
    started: string;
    finished: string;
    error?: string;
  }
  interface SwitchFault {
    code: string;
    switchChip: number;
    port?: number;
    text: string;
    since?: string;
    level?: string;
    unlisted?: boolean;
    maskedBy?: string;
  }
  interface SwitchVerdict {
    state: status.State;
    level?: string;
    unknown?: string;
    text: string;
  }
  interface Switches {
    since?: string;
    effect?: string;
    cutOff?: number[];
    faults: status.SwitchFault[];
    pollingOnly?: string;
    state: status.State;
    level?: string;
    unknown?: string;
    text: string;
  }
  interface Tenant {
    pod?: string;
    units: number;
    text: string;
  }
  interface Tokens {
    left: number;
    limit: number;
    next?: string;
  }
  interface Topology {
    kind?: string;
    file?: string;
    lacks: string[];
  }
  interface Try {
    chip: number;
    chips: number[];
    held: boolean;
    blocked?: status.Block;
    started?: string;
    until?: string;
    ended: boolean;
  }
  interface Units {
    kind: string;
    total: number;
    inUse: number;
    offered: number;
    tenants: status.Tenant[];
    free?: string[];
    text: string;
    lines: string[];
  }
  interface Wear {
    retiredPages: number;
    singleBit: number;
    multiBit: number;
    totalSingleBit: number;
    totalMultiBit: number;
    warning?: string;
  }
  type WithholdCause = "" | "driver" | "detector" | "upgrader" | "bus" | "disk" | "configmap" | "vnpu" | "held" | "maintenance" | "check" | "flags";
  interface Withholding {
    cause: status.WithholdCause;
    detail: string;
  }
}

declare namespace unit {
  type Way = "whole" | "vnpus" | "shares" | "soft-shares" | "cores" | "dra";
}
