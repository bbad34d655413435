"use strict";
const element = (id) => document.getElementById(id);
const write = (id, text) => { element(id).textContent = text; };
const draw = (id, parts) => element(id).setAttribute("d", parts.join(""));
const figure = (value) => String(Math.round(value) || 0).replace("-", "−");
const degrees = (azimuth) => `${azimuth >= 0.5 ? "+" : ""}${figure(azimuth)}°`;

const REACH_DEG = Number(element("panels").dataset.reach);
const TRACK_S = Number(element("panels").dataset.trackS);
const IAD_DB = 20;
let track = [];
let turnedDeg = 0; // not wrapped, so that the head takes the short way across 180°

function turnTo(azimuth) {
  turnedDeg += azimuth - turnedDeg - 360 * Math.round((azimuth - turnedDeg) / 360);
  element("head").style.transform = `rotate(${-turnedDeg}deg)`;
}

function showHop({ time_s, azimuth_deg, confidence, level_db, side }) {
  const sound = azimuth_deg !== null;
  element("panels").classList.toggle("sound", sound);
  write("azimuth", sound ? degrees(azimuth_deg) : "–");
  const last = track.length ? `, after ${degrees(track.at(-1).azimuth_deg)}` : "";
  write("side", sound ? side : `silence${last}`);
  element("level").value = level_db ?? -80;
  write("level-text", level_db === null ? "no signal" : `${figure(level_db)} dBFS`);
  element("confidence").value = confidence ?? 0;
  write("confidence-text", confidence === null ? "–" : confidence.toFixed(2));
  write("clock", `${time_s.toFixed(1)} s`);
}

function showTrack(hops) {
  const now = hops.at(-1).time_s;
  track = [...track, ...hops].filter((hop) => hop.azimuth_deg !== null && hop.time_s > now - TRACK_S);
  draw("track", track.map((hop) => `M${1 - (now - hop.time_s) / TRACK_S} ${-hop.azimuth_deg / REACH_DEG}h1e-4`));
  if (track.length) turnTo(track.at(-1).azimuth_deg);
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

function stop(status, fault) {
  events.close();
  write("status", status);
  element("status").classList.remove("on");
  warn("fault", fault);
}

const events = new EventSource("events");
events.onopen = () => {
  write("status", "Listening");
  element("status").classList.add("on");
};
events.onerror = () => stop("Disconnected", "The connection to sslbench was lost. Reload this page once it runs again.");
events.onmessage = (event) => {
  const message = JSON.parse(event.data);
  if (message.hops.length) {
    showTrack(message.hops);
    showHop(message.hops.at(-1));
    showCues(message);
  }
  const dropped = message.dropped.toLocaleString("en");
  warn("dropped", message.dropped ? `The model is too slow: ${dropped} frames were dropped to keep up.` : "");
  if (message.ending !== null) stop("Stopped", message.ending);
};
