/** What the address says after its "#". Each view has one of its own. */
type Route = Record<string, string | undefined>;

/** How far the last answer can be trusted. */
interface Freshness {
  /** False once npuguard has stopped answering. Good news must then be drawn as unknown, and no time promised. */
  live: boolean;
  /** Milliseconds since that answer. */
  age: number;
}

/** What a view puts on the page. */
interface Drawing {
  /** For the browser's tab and history. */
  name: string;
  /** Its children go into the header. */
  title: HTMLElement;
  /** Its children go into main. */
  main: HTMLElement;
  /** Why the answer, however fresh, may not be how things are now. */
  doubt?: string | undefined;
  /** In milliseconds, if what is shown is older than the answer, as a node is that the hub no longer hears. */
  age?: number | undefined;
}

/** One thing to look at: a node, or a fleet. */
interface View {
  /** Says of what time its last answer is, as in "This is the node as of 12:00:00." */
  asOf(time: string): string;
  /** Asks the server, and keeps the answer. It throws if there is none. */
  refresh(route: Route): Promise<void>;
  /** Undefined until there is an answer. */
  draw(route: Route, freshness: Freshness): Drawing | undefined;
  /** Handlers of the events in main. The page is drawn again after each. */
  on?: { [Type in "click" | "keydown" | "input" | "submit" | "toggle"]?: (event: HTMLElementEventMap[Type]) => void | Promise<void> };
}

/** A question that is asked again and again. */
interface Pending<Answer> {
  /** The last, if there has been one. */
  answer?: Answer;
  /** Why the last try failed; empty if it did not. */
  trouble: string;
}

/** All that one drawing of a node depends on. Times are Unix milliseconds by the node's clock. */
interface Scene extends page.Look {
  /** It goes on while no answer comes. */
  now: number;
  live: boolean;
  timeline: Pending<page.Timeline>;
  route: Route;
  /** The chip whose details are shown, and its history. */
  selected: status.Chip | undefined;
  story: Pending<page.Story> | undefined;
  /** Hook output that has been fetched, by journal entry. */
  outputs: Map<number, string>;
}
