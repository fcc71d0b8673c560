#pragma once

#include <string_view>

namespace opmap::detail::reporting {

/// The command tells an older report, which it may replace, by all that precedes "body {".
inline constexpr std::string_view page_head = R"(<!doctype html>
<html lang=en>
<meta charset=utf-8>
<meta name=viewport content="width=device-width, initial-scale=1">
<meta http-equiv=Content-Security-Policy content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; --line: #8884; --own: #3b82c4; --sum: #c98a1b; --bad: #d9453a; --good: #2f9457 }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 62rem; margin: 1.5rem auto; padding: 0 1rem }
h1 { font-size: 1rem; font-weight: normal; opacity: .75; margin: 0; overflow-wrap: anywhere }
h2 { font-size: 1.15rem; margin: 2rem 0 .5rem }
h3 { font-size: 1rem; margin: 0 }
p, li, summary, h3, header { overflow-wrap: anywhere }
small { opacity: .75 }
.good, .device { --tone: var(--good) }
.mixed, .host { --tone: var(--sum) }
.bad { --tone: var(--bad) }
header { border-left: 6px solid var(--tone); border-radius: 6px; padding: .7rem 1rem; margin: .6rem 0; background: color-mix(in srgb, var(--tone) 13%, Canvas) }
header > b { display: block; font-size: 1.35rem }
header p { margin: .4rem 0 0 }
pre { margin: .3rem 0; padding: .4rem .6rem; border: 1px solid var(--line); border-radius: 4px; background: Canvas; white-space: pre-wrap; user-select: all; max-height: 8rem; overflow-y: auto }
.tiles { display: grid; grid-template-columns: repeat(auto-fit, minmax(11rem, 1fr)); gap: .6rem; margin: .6rem 0 }
.tiles > div { border: 1px solid var(--line); border-radius: 6px; padding: .6rem .8rem; overflow-wrap: anywhere }
.tiles b, .tiles small { display: block }
.tiles b { font-size: 1.3rem }
.bar { height: 6px; margin: .2rem 0; background: var(--tone) }
.bar div { height: 100%; background: var(--good) }
section { border-left: 3px solid var(--tone); padding-left: .9rem; margin: 1rem 0 }
summary { cursor: pointer; margin: .4rem 0 }
td summary { margin: 0 }
ul { margin: .3rem 0 }
.scroll { overflow: auto; max-height: 40rem }
table { border-collapse: collapse; margin: .5rem 0 }
th, td { text-align: left; vertical-align: top; padding: .2rem 1.2rem .2rem 0; border-bottom: 1px solid var(--line) }
th { position: sticky; top: 0; background: Canvas }
.name { font-family: ui-monospace, monospace; font-size: .9em; overflow-wrap: anywhere }
.number { text-align: right; font-variant-numeric: tabular-nums; white-space: nowrap }
figure { margin: .8rem 0 }
figcaption span { margin-right: 1rem }
figure > svg { display: block; width: 100% }
svg line { stroke: var(--line) }
svg text { fill: currentColor; font-size: 12px }
.own { color: var(--own); fill: var(--own) }
.fault { color: var(--bad); fill: var(--bad) }
.accumulated { color: var(--sum); stroke: var(--sum); stroke-width: 1.5; fill: none }
.graph { --tone: #888 }
.graph > svg { min-width: 40rem; max-width: 54rem }
.graph path { fill: none; stroke: #888; stroke-width: 1.2 }
.graph rect { stroke: var(--tone); fill: color-mix(in srgb, var(--tone) 12%, Canvas) }
.graph .value rect { fill: Canvas; stroke-dasharray: 3 3 }
.graph .focus rect { stroke-width: 3; fill: color-mix(in srgb, var(--tone) 28%, Canvas) }
.graph text { font: 11px ui-monospace, monospace; text-anchor: middle }
.graph text:first-of-type { font: bold 12px system-ui, sans-serif }
.strip { height: 1.2rem; fill: var(--good); background: var(--sum) }
.flow { display: flex; flex-wrap: wrap; gap: .6rem 0; list-style: none; padding: 0; margin: .8rem 0; font-size: .85rem }
.flow li { position: relative; width: 12.3rem; margin-right: 1.8rem; padding: .4rem .6rem; border: 1px solid var(--tone); border-radius: 6px; background: color-mix(in srgb, var(--tone) 13%, Canvas) }
.flow li:not(:last-child)::after { content: "→"; position: absolute; top: 35%; right: -1.4rem }
</style>
)";

}  // namespace opmap::detail::reporting
