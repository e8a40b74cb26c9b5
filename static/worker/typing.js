// Choosing an answer by typing its number. The server says what to type for each, in webapp/tasks/keys.py.

import { digitOf, onKey } from "./page.js";

const PAUSE_MS = 1500; // after this, a digit begins a new number

function characterOf(event, hasNegatives) {
  // On a French keyboard the minus sign shares its key with 6, which it is taken for unless a minus is of use.
  const isMinus = ["-", "−"].includes(event.key) && !event.ctrlKey && !event.metaKey;
  if (isMinus && hasNegatives) return "-";
  const digit = digitOf(event);
  return digit === null ? null : String(digit);
}

/**
 * Follow the keyboard until the signal aborts.
 * `allKeys` holds what may be typed anywhere in the trial, and `currentKeys` returns what may be typed at the moment.
 * `onChoice` gets the index of each number as soon as it is typed, so 75 chooses 7 and then 75.
 * `onDone` follows when the number can go no further, or after Space or a pause.
 */
export function followTyping(signal, { allKeys, currentKeys, onChoice, onDone = () => {} }) {
  const hasNegatives = allKeys.some((key) => key.startsWith("-"));
  let typed = "";
  let pause = null;
  let followsNumber = false;
  const canBegin = (text) => currentKeys().some((key) => key.startsWith(text));
  const forget = () => {
    clearTimeout(pause);
    typed = "";
  };
  const finish = () => {
    const isChoice = currentKeys().includes(typed);
    forget();
    if (isChoice) onDone();
  };

  function type(character) {
    if (typed && !canBegin(typed + character)) {
      const wasMistake = !currentKeys().includes(typed); // -7 on a scale from -3 to 7 is not 7
      finish();
      if (wasMistake) return;
    }
    if (!canBegin(typed + character)) return;
    typed += character;
    const keys = currentKeys();
    if (keys.includes(typed)) onChoice(keys.indexOf(typed));
    clearTimeout(pause);
    if (keys.some((key) => key !== typed && key.startsWith(typed))) pause = setTimeout(finish, PAUSE_MS);
    else finish();
  }

  onKey(signal, (event) => {
    if (event.repeat || event.key === "Shift") return;
    const character = characterOf(event, hasNegatives);
    if (character !== null) type(character);
    else if (event.key === " " && followsNumber) {
      event.preventDefault(); // or it would choose the first answer of the next question
      finish();
    } else forget();
    followsNumber = character !== null;
  });
  addEventListener("pointerdown", forget, { signal, capture: true });
  signal.addEventListener("abort", forget);
}
