/** Start each view when the reader comes near it, so that the report opens at once. */

import { whenNear } from "./elements.js";
import { MapView } from "./map.js";
import { MatrixView } from "./matrix.js";
import { readData } from "./packing.js";
import { ScatterView } from "./scatter.js";

const VIEWS = { "explore-rdm": MatrixView, "explore-map": MapView, "explore-scatter": ScatterView };

let studyData;
for (const [id, View] of Object.entries(VIEWS)) {
  const view = document.getElementById(id);
  if (!view) continue; // one RDM alone has no scatter
  whenNear(view, () => {
    studyData ??= readData("explore-views");
    new View(view, studyData);
  });
}
