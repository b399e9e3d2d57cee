mod gathering;
mod lifecycle;
mod naming;
mod prompts;
mod properties;
mod rules;
mod scenario;
