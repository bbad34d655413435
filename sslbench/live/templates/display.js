"use strict";
const element = (id) => document.getElementById(id);
const write = (id, text) => { element(id).textContent = text; };
const draw = (id, parts) => element(id).setAttribute("d", parts.join(""));
const figure = (value) => String(Math.round(value) || 0).replace("-", "−");
const degrees = (azimuth) => `${azimuth >= 0.5 ? "+" : ""}${figure(azimuth)}°`;

const REACH_DEG = Number(element("panels").dataset.reach);
const TRACK_S = Number(element("panels").dataset.trackS);
const IAD_DB = 20;
const STATUS = { listening: "Listening", "no input": "No input", stopped: "Stopped", failed: "Stopped", lost: "Disconnected" };
let track = [];
let latest = null; // hop
let told = { state: "listening", rest_deg: null }; // the latest message
let turnedDeg = 0; // not wrapped, so that the head takes the short way across 180°

function turnTo(azimuth) {
  turnedDeg += azimuth - turnedDeg - 360 * Math.round((azimuth - turnedDeg) / 360);
  element("head").style.transform = `rotate(${-turnedDeg}deg)`;
}

// The head follows each hop of a sound. Afterwards it rests at the direction of the whole sound,
// since the last hops hold only reverberation.
function showDirection({ state, rest_deg }) {
  const sound = state === "listening" && latest !== null && latest.azimuth_deg !== null;
  element("panels").classList.toggle("sound", sound);
  write("azimuth", sound ? degrees(latest.azimuth_deg) : "–");
  const quiet = state === "listening" ? "silence" : "no input";
  const last = rest_deg === null ? "" : `, after ${degrees(rest_deg)}`;
  write("side", sound ? latest.side : `${quiet}${last}`);
  write("elevation", sound && latest.elevation_deg !== null ? `elevation ${degrees(latest.elevation_deg)}` : "");
  turnTo(sound ? latest.azimuth_deg : rest_deg ?? 0);
}

function showMeters({ confidence = null, level_db = null }) {
  element("level").value = level_db ?? -80;
  write("level-text", level_db === null ? "no signal" : `${figure(level_db)} dBFS`);
  element("confidence").value = confidence ?? 0;
  write("confidence-text", confidence === null ? "–" : confidence.toFixed(2));
}

function showTrack(hops) {
  const now = hops.at(-1).time_s;
  track = [...track, ...hops].filter((hop) => hop.azimuth_deg !== null && hop.time_s > now - TRACK_S);
  const dot = (hop, height) => `M${1 - (now - hop.time_s) / TRACK_S} ${-height}h1e-4`;
  draw("track", track.map((hop) => dot(hop, hop.azimuth_deg / REACH_DEG)));
  const elevated = track.filter((hop) => hop.elevation_deg !== null);
  draw("elevation-track", elevated.map((hop) => dot(hop, hop.elevation_deg / 90)));
  if (elevated.length) element("panels").classList.add("elevated");
  write("clock", `${now.toFixed(1)} s`);
}

function showCues({ correlation, iad_db }) {
  // A positive lag means that the left ear leads, so those are drawn on the left.
  draw("correlation", correlation.map((value, i) => `${i ? "L" : "M"}${1 - i / (correlation.length - 1)} ${-0.95 * value}`));
  const width = 1 / iad_db.length;
  const bars = (sign) => iad_db.map((db, i) => db * sign <= 0 ? "" :
    `M${(i + 0.12) * width} 0V${-sign * Math.min(Math.abs(db) / IAD_DB, 1)}h${0.76 * width}V0z`);
  draw("iad-left", bars(1));
  draw("iad-right", bars(-1));
}

function warn(id, text) {
  write(id, text);
  element(id).hidden = !text;
}

function showState(message) {
  const { state, reason } = message;
  write("status", STATUS[state]);
  element("status").classList.toggle("on", state === "listening");
  warn("ending", state === "stopped" ? reason : "");
  warn("fault", state === "stopped" ? "" : reason);
  showDirection(message);
  showMeters((state === "listening" && latest) || {});
}

const events = new EventSource("events");
events.onerror = () => {
  events.close();
  if (STATUS[told.state] === "Stopped") return;
  const reason = "The connection to sslbench was lost. Reload this page once it runs again.";
  showState({ ...told, state: "lost", reason });
};
events.onmessage = (event) => {
  told = JSON.parse(event.data);
  if (told.hops.length) {
    latest = told.hops.at(-1);
    showTrack(told.hops);
    showCues(told);
  }
  showState(told);
  const dropped = told.dropped.toLocaleString("en");
  warn("dropped", told.dropped ? `The model is too slow: ${dropped} frames were dropped to keep up.` : "");
};
