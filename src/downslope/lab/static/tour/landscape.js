// Each place is a line; and a landscape with two valleys.

import { LINE } from "../bench/presets.js";
import { TWO_VALLEYS, exhibit } from "./setups.js";

export function landscape(parts, signal) {
  const line = exhibit(parts.line, LINE, signal);
  line.once("paths", () => (line.time = 0)); // so that the line is the one under the ring
  exhibit(parts.valleys, TWO_VALLEYS, signal);
}
