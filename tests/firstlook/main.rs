//! Tests of the real binary against a GitHub that remembers. They are one program, so that they link once.

mod action;
mod attachments;
mod budget;
mod commands;
mod diagnose;
mod dumps;
mod duplicates;
mod errors;
mod evidence;
mod faults;
mod labels;
mod layers;
mod lessons;
mod maintainers;
mod manners;
mod operating;
mod projects;
mod properties;
mod responses;
mod rules;
mod secrets;
mod support;
mod sweep;
mod trackers;
mod upgrade;
mod webhook;
