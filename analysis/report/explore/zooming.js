/** Zoom a square sheet inside a frame that scrolls. */

import { button } from "./elements.js";

const ZOOM_STEP = 1.5;
const MAX_ZOOM = 16;
const WHEEL_PIXELS_TO_DOUBLE = 150;
const MIN_DRAG_PIXELS = 5; // a shorter drag is a click
const ZOOM_KEYS = { "+": ZOOM_STEP, "=": ZOOM_STEP, "-": 1 / ZOOM_STEP };

/** Let the mouse drag the sheet. A finger already does, since the frame scrolls. */
function dragToScroll(frame) {
  let last = null;
  let dragged = false;
  frame.addEventListener("pointerdown", (event) => {
    last = event.pointerType === "mouse" && event.target !== frame ? event : null; // the frame's own are its scroll bars
    dragged = false;
  });
  frame.addEventListener("pointermove", (event) => {
    if (event.buttons !== 1) last = null;
    if (!last) return;
    const [dx, dy] = [last.clientX - event.clientX, last.clientY - event.clientY];
    if (!dragged && Math.hypot(dx, dy) < MIN_DRAG_PIXELS) return;
    dragged = true;
    frame.setPointerCapture(event.pointerId); // which also keeps the release from clicking on a stimulus
    frame.scrollBy(dx, dy);
    last = event;
  });
}

/** Call `zoomBy(factor, x, y)` while two fingers pinch. */
function pinchToZoom(frame, zoomBy) {
  let lastGap = 0;
  function follow(event) {
    if (event.touches.length !== 2) return;
    if (event.cancelable) event.preventDefault();
    const [a, b] = event.touches;
    const gap = Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY) || 1;
    if (event.type === "touchmove") zoomBy(gap / lastGap, (a.clientX + b.clientX) / 2, (a.clientY + b.clientY) / 2);
    lastGap = gap;
  }
  for (const type of ["touchstart", "touchmove"]) frame.addEventListener(type, follow, { passive: false });
}

/** Make the `sheet` zoom by keys, a pinch, and the wheel with Ctrl. Return buttons that zoom it too. */
export function zoomable(frame, sheet) {
  let zoom = 1;
  /** The point at (clientX, clientY), or else the middle, stays where it is. */
  function zoomBy(factor, clientX, clientY) {
    const box = frame.getBoundingClientRect();
    const x = clientX === undefined ? box.width / 2 : clientX - box.left;
    const y = clientY === undefined ? box.height / 2 : clientY - box.top;
    const next = Math.min(Math.max(zoom * factor, 1), MAX_ZOOM);
    const left = ((frame.scrollLeft + x) * next) / zoom - x;
    const top = ((frame.scrollTop + y) * next) / zoom - y;
    zoom = next;
    sheet.style.width = `${100 * zoom}%`;
    frame.scrollTo(left, top);
  }
  function onWheel(event) {
    if (!event.ctrlKey && !event.metaKey) return; // the plain wheel goes on scrolling the page
    event.preventDefault();
    zoomBy(2 ** (-event.deltaY / WHEEL_PIXELS_TO_DOUBLE), event.clientX, event.clientY);
  }
  frame.addEventListener("wheel", onWheel, { passive: false });
  frame.addEventListener("keydown", (event) => {
    if (!ZOOM_KEYS[event.key] || event.ctrlKey || event.metaKey) return;
    const focused = event.target.getBoundingClientRect();
    zoomBy(ZOOM_KEYS[event.key], focused.left + focused.width / 2, focused.top + focused.height / 2);
  });
  dragToScroll(frame);
  pinchToZoom(frame, zoomBy);
  return [
    button("+", () => zoomBy(ZOOM_STEP), { "aria-label": "Zoom in" }),
    button("−", () => zoomBy(1 / ZOOM_STEP), { "aria-label": "Zoom out" }),
    button("Fit", () => zoomBy(0)),
  ];
}
