# Simulate the cylinder wake with ViscousFlow.jl 0.6, and save it for `wake.source: data/viscousflow`.
#
#     julia --project=scripts -e 'using Pkg; Pkg.instantiate()'
#     julia --project=scripts scripts/export_viscousflow.jl 300 150 200
#
# This script has NOT been run. Its calls were checked against the packages' source, and verode's tests
# cover only its file layout.
using HDF5: h5open
using ViscousFlow

const OUTPUT_DIRECTORY = joinpath("data", "viscousflow")
const GRID_STEP = 0.02
# ViscousFlow's default CFL number, 0.5. It must divide the interval between snapshots.
const TIME_STEP = 0.01
const SNAPSHOT_TIMES = collect(1:1000) ./ 10

function build_system(reynolds)
    parameters = Dict{Any,Any}(
        "Re" => reynolds,
        "grid Re" => GRID_STEP * reynolds,  # setup_grid's step is "grid Re" / "Re"
        "freestream speed" => 1.0,
        "freestream angle" => deg2rad(2),
    )
    grid = setup_grid((-1.0, 5.0), (-2.0, 2.0), parameters)
    cylinder = Circle(0.5, surface_point_spacing(grid, parameters))
    # A stationary body also needs a motion: a fixed joint at the origin.
    motion = RigidBodyMotion(Joint(MotionTransform([0.0, 0.0], 0.0)), cylinder)
    update_body!(cylinder, init_motion_state(cylinder, motion), motion)
    return grid, viscousflow_system(grid, cylinder; phys_params=parameters, motions=motion)
end

function export_wake(reynolds)
    grid, system = build_system(reynolds)
    duration = last(SNAPSHOT_TIMES)
    # saveat stores only the snapshots. tstops makes each the end of a step, so that none is interpolated.
    integrator = init(
        init_sol(system), (0.0, duration), system;
        dt=TIME_STEP, saveat=SNAPSHOT_TIMES, tstops=SNAPSHOT_TIMES,
    )
    step!(integrator, duration)
    solution = integrator.sol
    if length(solution.t) < length(SNAPSHOT_TIMES)
        error("At Re = $reynolds the solver stopped at t = $(integrator.t). Halve TIME_STEP.")
    end

    compute_vorticity(index) = vorticity(solution.u[index], system, solution.t[index])
    x, y = coordinates(compute_vorticity(1), grid)
    snapshots = stack(Float32.(compute_vorticity(index).data) for index in eachindex(solution.t))
    mkpath(OUTPUT_DIRECTORY)
    h5open(joinpath(OUTPUT_DIRECTORY, "re$(reynolds).h5"), "w") do file
        file["x"], file["y"], file["t"] = collect(x), collect(y), collect(solution.t)
        file["vorticity"] = snapshots
    end
end

foreach(export_wake, parse.(Int, ARGS))
