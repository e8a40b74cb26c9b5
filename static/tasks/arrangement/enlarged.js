// The one enlarged player, which shows a face's clip or picture beside its thumbnail.

import { element } from "../../worker/page.js";
import { offerRetry, Player } from "../../worker/players.js";

const LARGEST_PIXELS = 340;
const PICTURE_MS = 2500;
const GAP = 8;

const player = new Player();

export class Enlarged {
  #showing = null;
  #timer;
  index = -1;

  constructor(board, media, record, signal) {
    Object.assign(this, { board, media, record });
    this.box = element("div", { className: "enlarged", hidden: true, "aria-hidden": true });
    board.stage.append(this.box);
    signal.addEventListener("abort", () => this.hide());
  }

  /** Outwards from the face where there is room, so that the circle stays in view. */
  #place(index) {
    const { stage, size, radius } = this.board;
    const side = Math.min(LARGEST_PIXELS, 0.5 * stage.clientHeight, 0.4 * stage.clientWidth);
    const [reachX, reachY] = [stage.clientWidth, stage.clientHeight].map((length) => (length - side) / 2 - GAP);
    const [x, y] = this.board.placeOf(index).map((value) => value * radius);
    const outwards = (x < 0 ? -1 : 1) * ((side + size) / 2 + GAP);
    const across = Math.abs(x + outwards) <= reachX ? x + outwards : x - outwards;
    Object.assign(this.box.style, { width: `${side}px`, height: `${side}px` });
    this.board.put(this.box, [across / radius, Math.max(-reachY, Math.min(reachY, y)) / radius]);
  }

  async show(index) {
    this.hide();
    this.#showing = new AbortController();
    const { signal } = this.#showing;
    this.index = index;
    this.#place(index);
    player.load(this.media[index]);
    this.box.replaceChildren(player.element);
    this.box.hidden = false;
    try {
      await player.start(signal);
      signal.throwIfAborted();
      this.board.markSeen(index);
      await player.finished(signal);
      this.#timer = setTimeout(() => this.hide(), this.media[index].seconds ? 0 : PICTURE_MS);
    } catch (failure) {
      if (signal.aborted) return; // another face has taken the player
      this.hide();
      await offerRetry(failure, [player], this.board.stage, this.record);
      this.show(index);
    }
  }

  /** A picture that has been seen goes at once, where a clip plays to its end. */
  hidePicture() {
    if (this.index >= 0 && !this.media[this.index].seconds && this.board.state.seen[this.index]) this.hide();
  }

  hide() {
    this.#showing?.abort();
    clearTimeout(this.#timer);
    player.stop();
    this.index = -1;
    this.box.hidden = true;
  }
}
