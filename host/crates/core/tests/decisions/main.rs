mod lifecycle;
mod naming;
mod prompts;
mod rules;
mod scenario;
