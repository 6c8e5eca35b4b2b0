// The address holds the state, and never the token: "#tour/3", or "#bench/" and a scene as JSON.

export const addressOf = (scene) =>
  `#bench/${encodeURIComponent(JSON.stringify(scene)).replace(/%3A|%2C/g, decodeURIComponent)}`;

export function readAddress() {
  const [, page, rest] = location.hash.match(/^#(tour|bench)\/?(.*)$/s) ?? [, "bench", ""];
  // This decoder leaves a damaged escape as it is, for Python to refuse in plain words.
  return { page, rest: new URLSearchParams(`=${rest}`).get("") };
}
