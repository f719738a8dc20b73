/* A table's search box. Only a few hundred rows are laid out at a time: ten thousand take seconds. */
const unaccented = { ø: "o", ł: "l", đ: "d", ð: "d", ı: "i", ß: "ss", æ: "ae", œ: "oe", þ: "th" };
const folded = (text) => text.toLowerCase().normalize("NFD").replace(/\p{M}/gu, "").replace(/[^\0-\x7f]/g, (letter) => unaccented[letter] ?? letter);

document.querySelectorAll(".search").forEach((search, place) => {
  const [input, count, more] = search.children, atOnce = 200;
  const rows = [...search.nextElementSibling.querySelectorAll("tbody tr")];
  const texts = rows.map((row) => folded([...row.cells].map((cell) => cell.textContent).join(" ")));
  /* The browser keeps a page's history state through Back and reload. */
  let { text = "", limit = atOnce } = history.state?.[place] ?? {};
  const show = () => {
    const wanted = folded(text.trim());
    let found = 0;
    rows.forEach((row, at) => (row.hidden = !texts[at].includes(wanted) || ++found > limit));
    count.value = `${Math.min(found, limit).toLocaleString("en")} of ${(wanted ? found : rows.length).toLocaleString("en")} shown`;
    more.hidden = found <= limit;
  };
  const keep = () => history.replaceState({ ...history.state, [place]: { text, limit } }, "");
  input.value = text;
  input.oninput = () => { text = input.value; limit = atOnce; show(); keep(); };
  more.onclick = () => { limit *= 3; show(); keep(); };
  addEventListener("hashchange", keep);
  show();
});
