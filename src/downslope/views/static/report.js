// The report's behaviour. It is inlined after plots.js, whose functions it uses.

const FRAME_MS = 70;

function addPlayer(card, plot) {
  const [button, slider, readout] = card.querySelectorAll(".player > *");
  const frames = () => card.shown.frames;
  let timer = null;

  function point(index) {
    slider.value = index;
    readout.value = `step ${Number(frames()[index].name).toLocaleString("en")}`;
  }

  function show(index) {
    point(index);
    const { data, traces } = frames()[index];
    const along = (axis) => [axis, data.map((ball) => ball[axis])];
    Plotly.restyle(
      plot,
      Object.fromEntries([..."xyz"].filter((axis) => axis in data[0]).map(along)),
      traces,
    );
  }

  function pause() {
    timer = clearInterval(timer);
    button.textContent = "Play";
  }

  function play() {
    if (slider.value === slider.max) show(0);
    button.textContent = "Pause";
    timer = setInterval(
      () => (slider.value === slider.max ? pause() : show(+slider.value + 1)),
      FRAME_MS,
    );
  }

  button.onclick = () => (timer ? pause() : play());
  slider.oninput = () => show(+slider.value);
  card.addEventListener("drawn", () => {
    pause();
    slider.max = frames().length - 1;
    point(frames().length - 1);
  });
}

function addCard(card) {
  const plot = card.querySelector(".plot");
  const views = JSON.parse(card.querySelector("script").textContent);

  async function show(name) {
    card.shown = structuredClone(views[name]);
    erase(plot);
    await draw(plot, { data: card.shown.data, layout: card.shown.layout });
    card.dispatchEvent(new Event("drawn"));
  }

  if (card.querySelector(".player")) addPlayer(card, plot);
  card.querySelector(".switch")?.addEventListener("change", ({ target }) => show(target.value));
  show(Object.keys(views)[0]);
}

document.querySelectorAll("figure:has(.plot)").forEach(addCard);
document.querySelector("#theme")?.addEventListener("click", switchTheme);

// In a notebook the page is in a frame, which it fits to its own height where it may.
new ResizeObserver(() => {
  if (frameElement) frameElement.style.height = `${document.body.offsetHeight + 2}px`;
}).observe(document.body);
