// A table that is wider than its room is set tighter, and if that fails, as a list of its rows.
function fitTables() {
  for (const room of document.querySelectorAll(".scroll")) {
    for (const layout of ["", "tight", "stacked"]) {
      room.firstElementChild.className = layout;
      if (room.scrollWidth <= room.clientWidth) break;
    }
  }
}

fitTables();
addEventListener("resize", fitTables);
