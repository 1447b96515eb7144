/* SPDX-License-Identifier: MIT */
/* Each takes the arguments from the command's name on, and returns the exit status. */
#pragma once

int cmd_record(int argc, char **argv);
int cmd_trace(int argc, char **argv);
int cmd_agent(int argc, char **argv);
int cmd_report(int argc, char **argv);
int cmd_top(int argc, char **argv);
int cmd_dump(int argc, char **argv);
int cmd_ps(int argc, char **argv);
int cmd_doctor(int argc, char **argv);
