// Draws Python's figures with Plotly, in whichever theme the page is in.

const templates = JSON.parse(document.getElementById("plotly-templates").textContent);
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
const root = document.documentElement;

const isDark = () =>
  root.style.colorScheme ? root.style.colorScheme === "dark" : systemIsDark.matches;
export const template = () => templates[isDark() ? "dark" : "light"];

const resizing = new ResizeObserver((entries) => {
  for (const { target, contentRect } of entries) {
    const size = target._fullLayout;
    const changed =
      size && Math.hypot(size.width - contentRect.width, size.height - contentRect.height) > 2;
    if (changed && contentRect.width) Plotly.relayout(target, { autosize: true });
  }
});

export function draw(element, figure, config = {}) {
  resizing.observe(element);
  return Plotly.react(element, {
    ...figure,
    layout: { ...figure.layout, template: template() },
    config: { displaylogo: false, modeBarButtons: [["toImage", "resetViews"]], ...config },
  });
}

export function erase(element) {
  resizing.unobserve(element);
  Plotly.purge(element);
}

function recolour() {
  for (const element of document.querySelectorAll(".js-plotly-plot")) {
    if (element.data)
      Plotly.react(element, element.data, { ...element.layout, template: template() });
  }
}

export function switchTheme() {
  root.style.colorScheme = isDark() ? "light" : "dark";
  recolour();
  return root.style.colorScheme;
}

systemIsDark.addEventListener("change", recolour);
