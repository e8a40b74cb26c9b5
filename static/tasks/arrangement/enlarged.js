// The one enlarged player, which shows a face's clip or picture outside the circle.

import { element } from "../../worker/page.js";
import { offerRetry, Player } from "../../worker/players.js";
import { enlargedSpots, overlaps } from "./layout.js";

const PICTURE_MS = 2500;
const GLANCE_MS = 700; // a pointer that leaves sooner than this was on its way somewhere else

const player = new Player();

export class Enlarged {
  #showing = null;
  #pictureTimer = null;
  #since;
  #spot;
  #side;
  /** The face that is showing, or -1. */
  index = -1;
  /** Whether the worker asked for it, by a press or a key, and did not just point at it. */
  isDeliberate = false;
  /** Called when a showing has run to its end. */
  onEnd = () => {};

  constructor(board, media, record, signal) {
    Object.assign(this, { board, media, record });
    this.stopwatches = record.timeWatching(media.length);
    this.box = element("div", { className: "enlarged", hidden: true, "aria-hidden": true });
    const showProgress = ({ target }) => this.box.style.setProperty("--played", target.currentTime / target.duration);
    this.box.addEventListener("timeupdate", showProgress, true);
    board.stage.append(this.box);
    signal.addEventListener("abort", () => this.hide());
  }

  /** Take a spot that leaves `position` (arena units) in view: on its side, and over as few waiting faces as can be. */
  moveClearOf(position) {
    const { board } = this;
    const { side, spots } = enlargedSpots(board, board.stage.clientWidth, board.stage.clientHeight);
    const face = board.pixelsOf(position);
    const waiting = board.homes.filter((_, index) => !board.state.positions[index]);
    const hides = (spot, other) => overlaps(spot, side, other, board.size);
    const distance = ([x, y]) => Math.hypot(x - face[0], y - face[1]);
    const hidden = (spot) => waiting.filter((home) => hides(spot, home)).length;
    const clear = spots.filter((spot) => !hides(spot, face));
    const isAcross = ([x]) => Number(x * face[0] < 0);
    clear.sort((a, b) => isAcross(a) - isAcross(b) || hidden(a) - hidden(b) || distance(a) - distance(b));
    this.#spot = clear[0] ?? spots[0];
    this.#side = side;
    Object.assign(this.box.style, { width: `${side}px`, height: `${side}px` });
    board.put(this.box, board.positionAt(this.#spot));
  }

  /** Whether the player lies over a position in arena units, or over a square of `size` pixels around it. */
  covers(position, size = 0) {
    return this.index >= 0 && overlaps(this.#spot, this.#side, this.board.pixelsOf(position), size);
  }

  async show(index, { isDeliberate }) {
    this.hide();
    this.#showing = new AbortController();
    const { signal } = this.#showing;
    const isClip = this.media[index].seconds > 0;
    Object.assign(this, { index, isDeliberate });
    this.#since = performance.now();
    this.moveClearOf(this.board.positionOf(index));
    player.load(this.media[index]);
    player.stopwatch = this.stopwatches[index];
    this.box.replaceChildren(player.element);
    this.box.style.setProperty("--played", 0);
    this.box.hidden = false;
    this.board.faces[index].classList.add("showing");
    try {
      await player.start(signal);
      await player.finished(signal);
      signal.throwIfAborted();
    } catch (failure) {
      if (!signal.aborted) await this.#recover(index, failure); // otherwise another face has taken the player
      return;
    }
    if (isClip || this.isDeliberate) this.board.markSeen(index);
    if (isClip) this.#end();
    else this.#pictureTimer = setTimeout(() => this.#end(), PICTURE_MS);
  }

  async #recover(index, failure) {
    this.hide();
    this.board.require(index);
    await offerRetry(failure, [player], this.board.stage, this.record);
    this.show(index, { isDeliberate: true });
  }

  #end() {
    this.hide();
    this.onEnd();
  }

  get #isGlance() {
    return !this.isDeliberate && performance.now() - this.#since < GLANCE_MS;
  }

  get #isPictureUp() {
    return this.#pictureTimer !== null;
  }

  /** The worker has picked the face that their pointer had set showing. */
  confirm() {
    this.isDeliberate = true;
    if (this.#isPictureUp) this.board.markSeen(this.index);
  }

  /** The pointer has left the face. A clip that was more than brushed plays on. */
  leave() {
    if (this.#isGlance || this.#isPictureUp) this.hide();
  }

  /** The face that was pressed is being dragged, and is at `position`. */
  makeWay(position) {
    if (this.#isPictureUp) this.hide();
    else if (this.covers(position, this.board.size)) this.moveClearOf(position);
  }

  /** A clip that is cut short has not been watched. A picture has been seen once it was more than glanced at. */
  hide() {
    if (this.#isPictureUp && !this.#isGlance) this.board.markSeen(this.index);
    this.#showing?.abort();
    clearTimeout(this.#pictureTimer);
    this.#pictureTimer = null;
    player.stop();
    this.board.faces[this.index]?.classList.remove("showing");
    this.index = -1;
    this.box.hidden = true;
  }
}
