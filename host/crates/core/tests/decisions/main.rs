mod debounce;
mod lifecycle;
mod naming;
mod prompts;
mod properties;
mod rules;
mod scenario;
mod trust;
