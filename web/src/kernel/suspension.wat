;; Stands for Pyodide's import that suspends a stack. A frame of JavaScript's on the stack, as under
;; a callback from ctypes, makes that throw, which would end the kernel. Here Python raises instead.
(module
  (import "pyodide" "suspend" (func $suspend (param externref externref) (result externref)))
  (import "pyodide" "failure" (func $failure (result externref)))

  (func (export "suspend") (param externref externref) (result externref)
    (try (result externref)
      (do (call $suspend (local.get 0) (local.get 1)))
      (catch_all (call $failure)))))
