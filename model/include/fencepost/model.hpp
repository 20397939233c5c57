/// Histories and the checkers that judge them. Pure functions, which share no code with what they judge.
#pragma once

#include <fencepost/model/breaker.hpp>
#include <fencepost/model/cache.hpp>
#include <fencepost/model/history.hpp>
#include <fencepost/model/history_file.hpp>
#include <fencepost/model/jobs.hpp>
#include <fencepost/model/linearizability.hpp>
#include <fencepost/model/liveness.hpp>
#include <fencepost/model/lock.hpp>
#include <fencepost/model/snapshot.hpp>
#include <fencepost/model/specifications.hpp>
#include <fencepost/model/store.hpp>
#include <fencepost/model/vocabulary.hpp>
