import { enableActions } from "./actions.js";
import { showFigures } from "./figures.js";
import { connect } from "./live.js";

enableActions();
await showFigures();
document.body.dataset.ready = "true";
connect();
