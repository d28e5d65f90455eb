const DOUBLE_TAP_INTERVAL_MS = 500;
const DOUBLE_TAP_DISTANCE_PX = 32;

/**
 * Discards a click that closely follows another at the same position.
 *
 * Disabling a button while its request is pending is not enough. The response often arrives between the two taps, and
 * the second tap then buys again, or hits the button that replaced the first, such as "Leave waitlist" or "Pay".
 */
export function suppressDoubleTaps(): void {
  let previous = { timeStamp: -Infinity, clientX: 0, clientY: 0 };
  const handleClick = (event: MouseEvent): void => {
    const { timeStamp, clientX, clientY } = event;
    const isRepeat =
      timeStamp - previous.timeStamp < DOUBLE_TAP_INTERVAL_MS &&
      Math.hypot(clientX - previous.clientX, clientY - previous.clientY) < DOUBLE_TAP_DISTANCE_PX;
    if (isRepeat) {
      event.preventDefault();
      event.stopPropagation();
    } else {
      previous = { timeStamp, clientX, clientY };
    }
  };
  document.addEventListener("click", handleClick, { capture: true });
}
