/** All that one drawing of the fleet depends on. */
interface FleetScene extends page.Overview {
  /** Unix milliseconds by the hub's clock. It goes on while no answer comes. */
  now: number;
  live: boolean;
  route: Route;
}
