// The page. The models run in reader.mjs, a worker, so that it stays responsive.

import { samplePicture } from "./sample.mjs";

const LONGEST_SIDE = 4096;
const $ = (id) => document.getElementById(id);

const reader = new Worker(new URL("./reader.mjs", import.meta.url), { type: "module" });
/** The number of the picture on show. What the reader says of an earlier one is dropped. */
let current = 0;
let opened = 0;
let isBroken = false;

function report(text, fraction) {
  $("status").textContent = text;
  $("progress").value = fraction ?? 0;
  $("progress").classList.toggle("idle", fraction === undefined);
}

function complain(text) {
  $("error").textContent = text;
  $("error").hidden = !text;
}

async function open(file) {
  if (!file || isBroken) return;
  const number = ++opened;
  const bitmap = await createImageBitmap(file).catch(() => null);
  if (number !== opened) return;
  if (bitmap) show(bitmap);
  else complain(`“${file.name}” isn't a picture that this browser can open. Try a JPEG, PNG or WebP file.`);
}

function show(source) {
  const scale = Math.min(1, LONGEST_SIDE / Math.max(source.width, source.height));
  const [width, height] = [source.width, source.height].map((side) => Math.ceil(side * scale));
  const context = Object.assign($("picture"), { width, height }).getContext("2d", { willReadFrequently: true });
  Object.assign(context, { fillStyle: "white", imageSmoothingQuality: "high" });
  context.fillRect(0, 0, width, height); // What is transparent counts as paper.
  context.drawImage(source, 0, 0, width, height);
  $("boxes").setAttribute("viewBox", `0 0 ${width} ${height}`);
  $("boxes").replaceChildren();
  $("lines").replaceChildren();
  $("invitation").hidden = $("copy").disabled = true;
  $("figure").hidden = false;
  complain("");
  const picture = context.getImageData(0, 0, width, height);
  reader.postMessage({ number: ++current, picture }, [picture.data.buffer]);
}

function addLine({ box, text, score }) {
  const polygon = document.createElementNS("http://www.w3.org/2000/svg", "polygon");
  const item = document.createElement("li");
  polygon.setAttribute("points", box.join(" "));
  item.textContent = text;
  item.dataset.score = `${Math.round(100 * score)}%`;
  const light = (isLit) => [polygon, item].forEach(({ classList }) => classList.toggle("lit", isLit));
  for (const element of [polygon, item]) {
    element.onpointerenter = () => light(true);
    element.onpointerleave = () => light(false);
  }
  polygon.onclick = () => item.scrollIntoView({ block: "nearest" });
  $("boxes").append(polygon);
  $("lines").append(item);
}

const news = {
  loading({ loaded, total }) {
    report(`Loading the models: ${(loaded / 1e6).toFixed(1)} of ${(total / 1e6).toFixed(1)} MB`, loaded / total);
  },
  ready({ threads }) {
    report("Ready");
    $("threads").textContent = ` · ${threads} ${threads === 1 ? "thread" : "threads"}`;
  },
  broken({ message }) {
    isBroken = $("file").disabled = $("sample").disabled = true;
    report("Stopped");
    complain(`The models didn't load: ${message}. docs/web.md says how to export them into the folder “models”.`);
  },
  finding() {
    report("Finding text…", 0.05);
  },
  reading({ index, count }) {
    report(`Reading line ${index + 1} of ${count}…`, 0.2 + (0.8 * index) / count);
  },
  line: addLine,
  done({ seconds }) {
    const count = $("lines").children.length;
    report(count ? `Read ${count} ${count === 1 ? "line" : "lines"} in ${seconds.toFixed(1)} s` : "Found no text");
    $("copy").disabled = !count;
  },
  failed({ message }) {
    report("Stopped");
    complain(`This picture couldn't be read: ${message}`);
  },
};

reader.onmessage = ({ data }) => (data.number ?? current) === current && news[data.kind](data);
reader.onerror = ({ message }) => news.broken({ message: message ?? "reader.mjs didn't start" });

$("file").onchange = ({ target }) => {
  open(target.files[0]);
  target.value = ""; // So that the same file can be chosen again.
};
$("sample").onclick = () => show(samplePicture());
$("copy").onclick = async () => {
  getSelection().selectAllChildren($("lines"));
  await navigator.clipboard?.writeText(Array.from($("lines").children, (item) => item.textContent).join("\n"));
};
document.onpaste = ({ clipboardData }) => open(clipboardData.files[0]);
document.ondragover = (event) => {
  event.preventDefault();
  document.body.classList.add("dragging");
};
document.ondragleave = () => document.body.classList.remove("dragging");
document.ondrop = (event) => {
  event.preventDefault();
  document.body.classList.remove("dragging");
  if (event.dataTransfer.files.length) open(event.dataTransfer.files[0]);
  else if (!isBroken) complain("That wasn't a file. Save the picture first, or copy it and paste it here.");
};
