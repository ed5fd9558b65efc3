/** All that one drawing of the page depends on. Times are Unix milliseconds by the node's clock. */
interface Scene extends page.Look {
  now: number;
  timeline: page.Timeline;
  /** The id of the chip whose details are shown. */
  selected: number | undefined;
  /** How far back the timeline goes, in milliseconds; 0 to fit its events. */
  range: number;
  /** Hook output that has been fetched, by journal entry. */
  outputs: Map<number, string>;
}
