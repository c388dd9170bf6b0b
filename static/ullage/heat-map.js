// The heat map is one tab stop for each pool; the arrow keys move between its nodes.
document.addEventListener("keydown", (event) => {
  const cell = event.target.closest(".heat a");
  if (!cell) return;
  const cells = [...cell.parentElement.children];
  const perRow = cells.filter((each) => each.offsetTop === cells[0].offsetTop).length;
  const index = cells.indexOf(cell);
  const moves = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -perRow, ArrowDown: perRow, Home: -index, End: cells.length - 1 - index };
  const next = cells[index + moves[event.key]];
  if (!next) return;
  event.preventDefault();
  cell.tabIndex = -1;
  next.tabIndex = 0;
  next.focus();
});
