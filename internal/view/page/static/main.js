// The page of one node.

import { show } from "./live.js";
import { nodeView } from "./nodeview.js";

const view = nodeView("");
show(() => view);
